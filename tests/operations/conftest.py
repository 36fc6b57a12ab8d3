import shutil

import pytest

from flows.workspace.params import write_values
from tests.operations.service import PROBE, Service
from tests.workspaces import run


@pytest.fixture(scope="module")
def service(built, tmp_path_factory):
    """`mobility serve`, after one `mobility retrain` with no server, in which the stage `probe` failed once."""
    root = shutil.copytree(built / "work space", tmp_path_factory.mktemp("served") / "l'été 100%")
    (root / "dvc.yaml").write_text((root / "dvc.yaml").read_text().replace("stages:\n", PROBE, 1))
    (root / "probe.sh").write_text("test -e tried || { touch tried; echo 'Error: the network is down'; exit 1; }")
    write_values(root / "params.yaml", {"retention.days": 30_000})  # longer than any record is old
    service = Service(root, first_retrain=run(root, "mobility", "retrain"))
    write_values(root / "params.yaml", {"retention.days": None})
    service.probe("true")

    (service.inbox / "cells").mkdir(parents=True)
    header, *rows = (built / "export" / "events.csv").read_text().splitlines(keepends=True)
    (service.inbox / "monday.csv").write_text(header + "".join(rows[:3000]))
    (service.inbox / "tuesday.csv.part").write_text(header + rows[0])
    (service.inbox / f"{rows[0].partition(',')[0]}.csv").write_text("".join(rows[:50]))  # it has no header
    new_cell = "user_id,timestamp,cell_id,nationality\nvisitor,2023-07-01 12:00:00,NEW-CELL,NL\n"
    (service.inbox / "new antenna.csv").write_text(new_cell)
    (service.inbox / "cells" / "july.csv").write_text("cell_id,lat,lon\nNEW-CELL,41.9,12.49\n")

    service.start()
    yield service
    service.stop()
