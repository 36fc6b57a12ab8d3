"""The application: the command line, the workspace, the registry, the stages and the Prefect flows. Wiring only."""

import os

# No library phones home or chatters. They read these when they are imported, so they are set before any can be.
_QUIET_LIBRARIES = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "TF_CPP_MIN_LOG_LEVEL": "3",
}
for _name, _value in _QUIET_LIBRARIES.items():
    os.environ.setdefault(_name, _value)
