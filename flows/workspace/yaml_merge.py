"""Carrying a release's changes to a YAML file over to a user's copy of it: a three-way merge.

`old` is the file as the earlier release shipped it, `new` as this one does, and `own` is the user's copy. Only what
differs between `old` and `new` is touched, so all that the user added, removed or changed stays as it is.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import CommentMark
from ruamel.yaml.tokens import CommentToken

from flows.workspace.yaml_files import parse_yaml, yaml_text

_COMMENT = re.compile(r"(?:^|\s)(#.*\S)", re.MULTILINE)
_AFTER_VALUE = 2  # of the four comments that ruamel keeps for a key, the one that follows its value


@dataclass
class Merge:
    text: str = ""
    changes: list[str] = field(default_factory=list)  # in words
    conflicts: list[str] = field(default_factory=list)  # the dotted keys that both sides changed. The user's stay


def merge_yaml(own: str, old: str, new: str, *, keep_values: bool) -> Merge:
    """With `keep_values`, keys come and go but no value changes, as suits settings whose defaults have changed."""
    merge = Merge()
    document = parse_yaml(own, "Your file")
    _Merger(merge, keep_values).mappings(document, parse_yaml(old, "The old file"), parse_yaml(new, "The new file"), "")
    if not merge.changes:
        merge.text = own
    elif own == old and not keep_values:
        merge.text = new
    else:
        merge.text = _with_lost_comments(yaml_text(document), own, old)
    return merge


@dataclass(frozen=True)
class _Merger:
    merge: Merge
    keep_values: bool

    def mappings(self, own: CommentedMap, old: Mapping[str, Any], new: CommentedMap, prefix: str) -> None:
        for key in old:
            if key not in new and key in own:
                del own[key]
                self.merge.changes.append(f"removed {prefix}{key}")
        for key in new:
            if key not in old and key not in own:
                _insert(own, new, key)
                self.merge.changes.append(f"added {prefix}{key}")
            elif key in own and old.get(key) != new[key]:
                self._values(own, key, old.get(key), new[key], f"{prefix}{key}")

    def _values(self, parent: CommentedMap, key: str, old: Any, new: Any, dotted_key: str) -> None:
        """The release changed the value of a key that the user has."""
        own = parent[key]
        if all(isinstance(value, Mapping) for value in (own, old, new)):
            self.mappings(own, old, new, f"{dotted_key}.")
        elif self.keep_values or own == new:
            return
        elif all(isinstance(value, list) for value in (own, old, new)):
            _merge_lists(own, old, new)
            self.merge.changes.append(f"changed {dotted_key}")
        elif own == old:
            parent[key] = new
            self.merge.changes.append(f"changed {dotted_key}")
        else:
            self.merge.conflicts.append(dotted_key)


def _merge_lists(own: list[Any], old: list[Any], new: list[Any]) -> None:
    for item in old:
        if item not in new and item in own:
            own.remove(item)
    for item in new:
        if item not in old and item not in own:
            own.append(item)


def _insert(own: CommentedMap, new: CommentedMap, key: str) -> None:
    """Put a new key, with the comment on its line, after the nearest key that precedes it in the new file."""
    new_keys = list(new)
    preceding = [other for other in new_keys[: new_keys.index(key)] if other in own]
    position = list(own).index(preceding[-1]) + 1 if preceding else 0
    own.insert(position, key, new[key])
    if own.fa.flow_style():  # {a: 1, b: 2} has no room for comments
        return

    # ruamel keeps the blank lines and comments below a key with the comment on its line. They belong below the new key.
    below = ""
    if preceding and (earlier_comment := _comment(*_last_line(own, preceding[-1]))):
        on_line, _, below = earlier_comment.value.partition("\n")
        blank_line = "\n" if below.startswith("\n") and isinstance(new[key], Mapping) else ""  # sets blocks apart
        earlier_comment.value = f"{on_line}\n{blank_line}"
    block, last_key = _last_line(own, key)
    comment = _comment(*_last_line(new, key)) or CommentToken("\n", CommentMark(0))
    on_line, _, _ = comment.value.partition("\n")
    if on_line or below:
        slots = block.ca.items.setdefault(last_key, [None, None, None, None])
        slots[_AFTER_VALUE] = CommentToken(f"{on_line}\n{below}", CommentMark(comment.column))


def _last_line(mapping: CommentedMap, key: str) -> tuple[CommentedMap, str]:
    """The key, with its mapping, on which a key's value ends."""
    value = mapping[key]
    is_block = isinstance(value, CommentedMap) and value and not value.fa.flow_style()
    return _last_line(value, list(value)[-1]) if is_block else (mapping, key)


def _comment(mapping: CommentedMap, key: str) -> CommentToken | None:
    slots = mapping.ca.items.get(key)
    return slots[_AFTER_VALUE] if slots else None


def _with_lost_comments(merged: str, own: str, old: str) -> str:
    """A comment goes with the line that it is on or follows. The user's own are kept at the end of the file."""
    lost = [comment for comment in _COMMENT.findall(own) if comment not in merged and comment not in old]
    if not lost:
        return merged
    return "\n".join([merged, "# From lines that `mobility upgrade` removed:", *lost, ""])
