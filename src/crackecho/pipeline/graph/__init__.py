"""The stage graph: its template, each profile's dvc.yaml, and the stages' code fingerprints."""
