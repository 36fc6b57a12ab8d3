"""The users who were forgotten, as a list that recognises their ids and holds none of them."""

import hashlib
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mobility_core.arrays import Bools, Ints
from mobility_core.errors import DataError
from mobility_core.hashing import digest
from mobility_core.records import values

DISTINCTIVE_CHARACTERS = 9
"""A shorter id may equal a cell, a date or a duration by chance. It counts only in a column that holds users."""
STAND_IN = "forgotten"
"""What takes an id's place in a name or a line of text."""

_SALT_BYTES = 16
_HASH_BYTES = 16
_LINE = re.compile(rf"[0-9a-f]{{{2 * _SALT_BYTES}}}( [0-9a-f]{{{2 * _HASH_BYTES}}})+")
_PHONE_NUMBER = re.compile(rf"(\+|00)?(?P<digits>[1-9][0-9]{{{DISTINCTIVE_CHARACTERS - 1},14}})")  # E.164: 15 at most
# An id may have punctuation of its own, so a text is cut into words in several ways, from coarse to fine.
_WORD_BREAKS = (
    r"""[\s,;|"'=:/\\()<>\[\]{}]+""",
    r"[^0-9A-Za-z_+-]+",
    r"[^0-9A-Za-z+-]+",
    r"[^0-9A-Za-z]+",
    r"[^0-9]+",
)


class _HashedUser(NamedTuple):
    salt: bytes
    hashes: tuple[bytes, ...]  # one for each of the id's `spellings`


@dataclass(frozen=True)
class Forgotten:
    """A salted hash of each user's key, which `values.user_numbers` makes of the id.

    Two clones may each have begun a list, so a joined one can have several salts.
    """

    users: frozenset[_HashedUser] = frozenset()

    def __len__(self) -> int:
        return len(self.users)

    @classmethod
    def from_lines(cls, lines: Iterable[str]) -> Self:
        """From those of one or several `to_text`."""
        users = set()
        for line in filter(None, map(str.strip, lines)):
            if not _LINE.fullmatch(line):
                raise DataError("The list of forgotten users is damaged.")
            salt, *hashes = map(bytes.fromhex, line.split())
            users.add(_HashedUser(salt, tuple(hashes)))
        return cls(frozenset(users))

    def to_text(self) -> str:
        return "".join(" ".join(map(bytes.hex, [salt, *hashes])) + "\n" for salt, hashes in sorted(self.users))

    @cached_property
    def hashes_by_salt(self) -> dict[bytes, set[bytes]]:
        hashes: dict[bytes, set[bytes]] = {}
        for user in self.users:
            hashes.setdefault(user.salt, set()).update(user.hashes)
        return hashes

    @cached_property
    def version(self) -> str:
        """Changes when the list does."""
        return digest(self.to_text())

    def with_ids(self, ids: Sequence[str]) -> Self:
        """The list with these users too. The ids are spelled as the reader gives them."""
        salt = min(self.hashes_by_salt, default=None) or secrets.token_bytes(_SALT_BYTES)
        new_users = {_HashedUser(salt, tuple(_salted(keys_of(each), salt))) for each in self.unlisted(ids)}
        return type(self)(self.users | new_users)

    def unlisted(self, ids: Sequence[str]) -> list[str]:
        return list(compress(ids, ~self.has_keys(values.user_numbers(pa.array(ids, pa.string())))))

    def has_keys(self, keys: Ints) -> Bools:
        if not self:
            return np.zeros(len(keys), bool)
        distinct, index = np.unique(keys, return_inverse=True)
        is_listed = np.zeros(len(distinct), bool)
        for salt, hashes in self.hashes_by_salt.items():
            is_listed |= np.fromiter((each in hashes for each in _salted(distinct, salt)), bool, len(distinct))
        return is_listed[index]

    def has_users(self, columns: Sequence[pa.ChunkedArray]) -> Bools:
        """The rows whose id, read from these columns as the reader does, is a forgotten user's."""
        codes, ids = values.ids(columns)
        return self._has_ids(ids)[codes]

    def has_id(self, parts: Sequence[str]) -> bool:
        """As `has_users`, for one id."""
        return bool(self.has_users([pa.chunked_array([[part]], pa.string()) for part in parts]).all())

    def is_mentioned_in(self, column: pa.ChunkedArray) -> Bools:
        """The values that are a distinctive id of a forgotten user, or have one among their words."""
        codes, texts = values.labels([column])
        is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        candidates = np.flatnonzero(_is_distinctive(texts))
        texts_to_search = texts.take(candidates)
        is_mention = np.zeros(len(texts), bool)
        is_mention[candidates] = self._has_ids(texts_to_search)
        for word_break in () if is_number else _WORD_BREAKS:
            words = pc.split_pattern_regex(texts_to_search, word_break)
            owner = pc.list_parent_indices(words).to_numpy()
            is_part = pc.list_value_length(words).to_numpy()[owner] > 1
            is_candidate = is_part & _is_distinctive(words.flatten())
            is_id = self.has_users([pa.chunked_array([words.flatten().filter(is_candidate)])])
            is_mention[candidates[owner[is_candidate][is_id]]] = True
        return is_mention[codes]

    def hidden_in(self, text: str) -> str:
        """A name or a line, with `STAND_IN` for each distinctive id of a forgotten user."""
        if not self:
            return text
        printable = text.encode(errors="replace").decode()
        for word_break in _WORD_BREAKS:
            words = [word for word in re.split(word_break, printable) if len(word) >= DISTINCTIVE_CHARACTERS]
            is_id = self.has_users([pa.chunked_array([words], pa.string())])
            text = without_words(text, compress(words, is_id))
        return text

    def _has_ids(self, ids: pa.Array) -> Bools:
        return self.has_keys(values.user_numbers(ids)) & values.mask(ids.is_valid())


NOBODY = Forgotten()


def spellings(user_id: str) -> list[str]:
    """What may be a phone number is the same with `+`, with `00` and with neither. The plainest comes first."""
    number = _PHONE_NUMBER.fullmatch(user_id)
    return [prefix + number["digits"] for prefix in ("", "+", "00")] if number else [user_id]


def keys_of(user_id: str) -> Ints:
    """Those under which the store may keep this user."""
    return values.user_numbers(pa.array(spellings(user_id), pa.string()))


def without_words(text: str, ids: Iterable[str]) -> str:
    """With `STAND_IN` wherever one of these ids is a word of its own. A long number may have letters around it."""
    for each in filter(text.__contains__, ids):
        same_word = r"\d" if each.isdecimal() and len(each) >= DISTINCTIVE_CHARACTERS else r"[^\W_]"
        text = re.sub(rf"(?<!{same_word}){re.escape(each)}(?!{same_word})", STAND_IN, text)
    return text


def _is_distinctive(texts: pa.Array) -> Bools:
    return values.mask(pc.greater_equal(pc.utf8_length(texts), DISTINCTIVE_CHARACTERS))


def _salted(keys: Ints, salt: bytes) -> list[bytes]:
    return [
        hashlib.blake2b(key.to_bytes(8, "little", signed=True), digest_size=_HASH_BYTES, salt=salt).digest()
        for key in keys.tolist()
    ]
