"""The DVC stages, their typed parameters and MLflow tracking."""

import os

# Both libraries send usage data by default.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("DVC_NO_ANALYTICS", "1")
