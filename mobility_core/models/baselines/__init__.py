"""The baselines, which count or copy. Each file is named after its model in `params.yaml`."""
