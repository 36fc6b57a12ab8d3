"""The folder of linked windows that `linking.link` writes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mobility_core.errors import SettingsError
from mobility_core.execution.shards import shard_files
from mobility_core.files import read_json
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.settings import Pair
from mobility_core.traces.slug import pair_slug

SUMMARY_FILE = "links.json"


@dataclass(frozen=True)
class Links:
    """A folder of `links.json` and, for each pair of groups, shards of `Pairs` by the source's user."""

    folder: Path

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The `horizon`, and under `pairs` a row of counts for each pair of groups."""
        return dict(read_json(self.folder / SUMMARY_FILE))

    @property
    def horizon(self) -> int:
        """The steps of a window after its start."""
        return int(self.summary["horizon"])

    @property
    def pairs(self) -> list[Pair]:
        return list(self._rows)

    @property
    def counts(self) -> dict[Pair, dict[str, int]]:
        """The linked windows of each pair of groups, by split."""
        return {pair: row["linked"] for pair, row in self._rows.items()}

    def shards(self, pair: Pair) -> list[Path]:
        self._require(pair)
        return shard_files(self.folder.absolute() / pair_slug(pair))

    def read(self, pair: Pair, split: int | None = None, shard: Path | None = None) -> Pairs:
        """The linked windows of one split or of all, in one of `shards` or in all."""
        self._require(pair)
        files = [shard] if shard else self.shards(pair)
        return Pairs.read(files, tuple(self._rows[pair]["groups"]), split)

    @property
    def _rows(self) -> dict[Pair, dict[str, Any]]:
        return {(row["from"], row["to"]): row for row in self.summary["pairs"]}

    def _require(self, pair: Pair) -> None:
        if pair not in self._rows:
            source, target = pair
            raise SettingsError(f"{source} was not linked to {target}. Add the pair to translation.pairs.")
