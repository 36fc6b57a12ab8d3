"""Build the archive of this format's bundles for `test_formats.py`: `python -m tests.stored.make_bundles`.

Run it once for each new format. It refuses to write an archive again.
"""

import shutil
import tempfile
from pathlib import Path

import mobility_core as mc
from mobility_core.models.catalog import CATALOG
from mobility_core.scoring.bundle import FORMAT
from tests.toys import walkers

PAIR = ("NL", "DE")
TINY_NETWORK = {"max_epochs": 5, "units": 8, "embedding": 4, "learning_rate": 0.05}


def answers(bundle):
    events = walkers(4, seed=7)
    return mc.translate(bundle, events, to_group="DE") if bundle.info["pair"] else mc.score(bundle, events, top=1)


def main():
    archive = Path(__file__).with_name(f"format-{FORMAT}.zip")
    assert not archive.exists(), f"{archive.name} is there already."
    data = mc.prepare(walkers(400), window=2, split={"by": "user"}, translation={"pairs": [PAIR], "horizon": 2})
    with tempfile.TemporaryDirectory() as folder:
        for name, entry in CATALOG.items():
            if entry.servable:
                model = mc.train(
                    name, data, PAIR if entry.per_pair else None, **(TINY_NETWORK if entry.network else {})
                )
                answers(model.save(Path(folder, name))).to_parquet(Path(folder, f"{name}.parquet"))
        shutil.make_archive(archive.with_suffix(""), "zip", folder)


if __name__ == "__main__":
    main()
