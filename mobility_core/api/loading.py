"""Saved models."""

from pathlib import Path

from mobility_core.scoring.bundle import Bundle


def load(folder: Path | str) -> Bundle:
    """A model that `Fitted.save` wrote."""
    bundle = Bundle(Path(folder))
    _ = bundle.saved.info  # so that a folder that holds no readable bundle is refused now
    return bundle
