"""The tables of an evaluation on disk, each as CSV for people and as Parquet for programs.

The CSV files are safe in a spreadsheet: text that looks like a formula, such as the bin `-20 to -5 km`, gets an
apostrophe. So they are never read back. The Parquet files hold every label and type as it was.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from mobility_core.errors import DataError
from mobility_core.scoring.output import write_table


def write_details(tables: Mapping[str, pd.DataFrame], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
        table.to_parquet(folder / f"{name}.parquet", index=False)


def read_details(folder: Path) -> dict[str, pd.DataFrame]:
    """The tables that `write_details` was given, by name."""
    files = sorted(folder.glob("*.parquet"))
    if not files:
        raise DataError(f"The evaluation in {folder} is missing or of an earlier release. Evaluate the models again.")
    return {file.stem: pd.read_parquet(file) for file in files}
