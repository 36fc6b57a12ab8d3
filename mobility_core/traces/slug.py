"""A name for a pair of groups that is safe as a folder and as a registered model."""

import hashlib
import re

_MAX_LENGTH = 120


def pair_slug(pair: tuple[str, str]) -> str:
    """`NL-KR` for plain names, and a different text for every pair.

    A hyphen in a name becomes `_`, and each byte of any other sign a dot and two hexadecimal digits.
    A very long slug is cut, and ends in a hash of the whole.
    """
    escaped = (re.sub(r"[^A-Za-z0-9-]", lambda sign: "." + sign[0].encode().hex("."), group) for group in pair)
    slug = "-".join(group.replace("-", "_") for group in escaped)
    if len(slug) > _MAX_LENGTH:
        return f"{slug[: _MAX_LENGTH - 33]}-{hashlib.sha256(slug.encode()).hexdigest()[:33]}"
    return slug
