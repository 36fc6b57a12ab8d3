"""The tables of inputs and features in docs/journey.md.

`python -m mobility_core.models.journey.features.table` prints them.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from mobility_core.models.journey.features.declaration import INPUT_GROUPS, Feature
from mobility_core.models.journey.features.of_candidates import CANDIDATE_FEATURES
from mobility_core.models.journey.features.of_moments import MOMENT_FEATURES
from mobility_core.models.journey.features.of_questions import QUESTION_FEATURES
from mobility_core.models.journey.features.of_steps import STEP_FEATURES


def markdown() -> str:
    """A heading and a table for the input groups, and for each kind of feature."""
    group_rows = [(f"`{name}`", group.holds, group.when_left_out) for name, group in INPUT_GROUPS.items()]
    sections = {
        "Input groups": _table(("Input group", "Holds", "When it is left out"), group_rows),
        "Features of a step": _feature_table(STEP_FEATURES),
        "Features of a question": _feature_table(QUESTION_FEATURES),
        "Features of a moment": _feature_table(MOMENT_FEATURES),
        "Features of a candidate": _feature_table(CANDIDATE_FEATURES),
    }
    return "\n\n".join(f"### {title}\n\n{table}" for title, table in sections.items())


def _feature_table(features: Sequence[Feature[Any]]) -> str:
    rows = []
    for feature in features:
        groups = ", ".join(f"`{group}`" for group in feature.groups)
        rows.append((f"`{feature.name}`", groups, feature.description))
    return _table(("Feature", "Input groups", "Meaning"), rows)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = "|" + "---|" * len(header)
    return "\n".join([_line(header), rule, *map(_line, rows)])


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    print(markdown())
