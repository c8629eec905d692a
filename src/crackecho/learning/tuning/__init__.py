"""Hyperparameter search: search spaces, the Optuna driver, and the check against seed noise."""
