"""A name for a pair of groups that is safe as a folder and as a registered model."""

import hashlib
import re

_MAX_LENGTH = 120  # well within the 255 bytes of a file's name
_HASH_LENGTH = 33  # hexadecimal digits. Stored models are registered under these names, so neither length may change


def pair_slug(pair: tuple[str, str]) -> str:
    """`NL-KR` for plain names, and a different text for every pair.

    A very long slug is cut, and ends in a hash of the whole.
    """
    source, target = pair
    slug = f"{_escape(source)}-{_escape(target)}"
    if len(slug) <= _MAX_LENGTH:
        return slug
    beginning = slug[: _MAX_LENGTH - _HASH_LENGTH]
    digest = hashlib.sha256(slug.encode()).hexdigest()[:_HASH_LENGTH]
    return f"{beginning}-{digest}"


def _escape(group: str) -> str:
    """Letters and digits stay, a hyphen becomes `_`, and each byte of any other sign a dot and two hex digits."""
    escaped = re.sub(r"[^A-Za-z0-9-]", lambda sign: "." + sign.group().encode().hex("."), group)
    return escaped.replace("-", "_")
