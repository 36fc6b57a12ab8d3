"""The application: command line, workspace, stages, registry and Prefect flows."""
