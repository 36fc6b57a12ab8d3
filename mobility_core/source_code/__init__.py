"""Fingerprints of source code: hashes that change when, and only when, code that may run has changed.

`definitions.py` cuts a module into its functions, classes, methods and constants. `fingerprints.py` follows the names
that they use, from a few starting points, and hashes all that it reaches. Nothing is imported or run.
"""

from mobility_core.source_code.fingerprints import SourceTree, fingerprint

__all__ = ["SourceTree", "fingerprint"]
