"""What an erasure may do to folders, which may be links to somebody's own exports, or hold more than records."""

import re
from pathlib import Path

from mobility_core.files import remove
from mobility_core.records.listing import GEOLIFE_FOLDER, GEOLIFE_LABELS

_BY_PRODUCT = re.compile(r"_SUCCESS|.*\.(crc|md5|sha256)|\.DS_Store|Thumbs\.db|desktop\.ini", re.IGNORECASE)


def lies_in(path: Path, folder: Path) -> bool:
    """False if a linked folder leads out of it. A linked file lies where its link does, as only that is replaced."""
    return path.parent.resolve().is_relative_to(folder.resolve())


def remove_if_empty(folder: Path) -> None:
    """Checksums and markers do not count. A person's GeoLife labels go with their last track."""
    if folder.is_symlink() or not folder.is_dir():
        return
    if all(path.is_file() and _BY_PRODUCT.fullmatch(path.name) for path in folder.iterdir()):
        if folder.name == GEOLIFE_FOLDER:
            remove(folder.with_name(GEOLIFE_LABELS))
        remove(folder)
