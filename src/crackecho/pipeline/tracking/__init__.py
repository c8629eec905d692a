"""MLflow runs, registered models and dashboards. No other package imports mlflow."""
