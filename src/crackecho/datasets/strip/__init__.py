"""The strip dataset: its configuration, simulation and storage."""
