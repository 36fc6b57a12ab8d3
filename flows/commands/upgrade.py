"""The command that brings a workspace of an earlier release up to date."""

from datetime import datetime

from flows.workspace.paths import Workspace


def upgrade() -> None:
    """Bring a workspace of an earlier release up to date.

    Your settings, comments and own stages stay. What changes is first backed up under .mobility/backups. It is safe to
    run this again.
    """
    from flows.registry import store
    from flows.workspace.locking import lock_workspace
    from flows.workspace.upgrade import apply_update, planned_updates

    workspace = Workspace.find()
    backups = workspace.state / "backups" / f"{datetime.now():%Y-%m-%d-%H%M%S}"
    with lock_workspace(workspace):
        updates = planned_updates(workspace)  # raises before anything is written
        store_is_old = store.needs_upgrade(workspace)
        if store_is_old:
            store.upgrade_store(workspace, backups)
            print("mlflow/store: migrated to the schema of the installed MLflow")
        for update in updates:
            apply_update(update, backups)
            for change in update.changes:
                print(f"{update.path.relative_to(workspace.root)}: {change}")
    if not updates and not store_is_old:
        print("The workspace is up to date.")
        return
    if backups.exists():
        print(f"The earlier files are in {backups.relative_to(workspace.root)}.")
    print("Run `dvc repro`, then commit the changes.")
