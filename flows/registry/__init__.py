"""MLflow: the store, the runs, the model versions and their promotion."""
