"""A workspace's registry, driven within the test's process, which spares each step MLflow's import."""

from dataclasses import dataclass
from pathlib import Path

from flows.registry import champions, listing
from flows.registry.aliases import read_standing
from flows.registry.store import connect
from flows.registry.versions import open_registry
from flows.stages import register
from flows.workspace.paths import Workspace
from tests.workspaces import report

NEXT = "next-location"
PAIR = "translation-NL-DE"


@dataclass
class Store:
    root: Path

    @property
    def client(self):
        """MLflow's own, which does what its UI does."""
        return connect(Workspace(self.root))

    def open(self):
        return open_registry(Workspace(self.root))

    def retrain(self, *changed):
        """The stage `register`, in which the `changed` models make new versions that are as good as the old ones."""
        for model in changed:
            with (self.root / "data/code" / f"version-{model}").open("a") as fingerprint:
                fingerprint.write("changed")
        register.run(Workspace(self.root))
        return report(self.root, "registry")[NEXT]

    def promote(self, number, name=NEXT):
        with self.open() as registry:
            champions.pin_champion(registry, name, str(number))

    def unpin(self, name=NEXT):
        with self.open() as registry:
            champions.unpin(registry, name)

    def move_in_mlflow(self, number, name=NEXT, alias="champion"):
        self.client.set_registered_model_alias(name, alias, str(number))

    def champion(self, name=NEXT):
        """Its number, and whether it is pinned."""
        with self.open() as registry:
            standing = read_standing(registry, name)
            return standing.holder_number, standing.is_pinned

    def decisions(self, name=NEXT):
        with self.open() as registry:
            return read_standing(registry, name).recorded

    def table(self, history=False):
        with self.open() as registry:
            return listing.history_table(registry) if history else listing.versions_table(registry)

    def files(self, number, name=NEXT):
        """The folder of a version's logged model."""
        model_id = self.client.get_model_version(name, str(number)).source.removeprefix("models:/")
        return self.root / "mlflow/store/artifacts" / name / "models" / model_id / "artifacts"

    def damage(self, number, name=NEXT):
        (self.files(number, name) / "artifacts/bundle/model/state.npz").write_bytes(b"PK")
