"""A workspace on disk: its paths, settings, snapshots and lock, and how it is made and upgraded."""
