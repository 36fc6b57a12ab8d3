"""What the first pass learns from the rows, in counts that add up over chunks and files."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

FORGOTTEN = "forgotten"
JOINED_CLOCK = "joined clock"
NETWORKS_MCC = "network's mcc"
SIMS_MCC = "SIM's mcc"


@dataclass(frozen=True)
class ParseTally:
    rows: Counter[str] = field(default_factory=Counter)
    """How many were `parsed`, and how many rejected for each reason."""
    hours: Counter[str] = field(default_factory=Counter)
    """Parsed rows by hour since 1970."""
    date_orders: Counter[str] = field(default_factory=Counter)
    number_kinds: Counter[str] = field(default_factory=Counter)
    """What the times show about their `NumberStyle`."""
    number_styles: Counter[str] = field(default_factory=Counter)
    """Chunks by the `NumberStyle` that their own rows show."""
    group_codes: Counter[str] = field(default_factory=Counter)
    own_cells: Counter[str] = field(default_factory=Counter)
    """As `count_own_cells`, where the group is an `mcc` that may be the network's."""
    choices: Counter[str] = field(default_factory=Counter)
    """Chunks by what was made of a doubtful column: `JOINED_CLOCK`, `NETWORKS_MCC` or `SIMS_MCC`."""
    key_parts: Counter[str] = field(default_factory=Counter)
    """Rows by the number of parts in their cell id."""
    left_out: Counter[str] = field(default_factory=Counter)
    """Rows that were passed over, wholly or in part, as `FORGOTTEN`."""

    @classmethod
    def of(cls, tallies: Iterable["ParseTally"]) -> "ParseTally":
        total = cls()
        for tally in tallies:
            for name, counts in vars(tally).items():
                vars(total)[name].update(counts)
        return total
