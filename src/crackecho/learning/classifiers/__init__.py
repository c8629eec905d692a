"""Classifiers of whole records: training, validation, novelty detection and storage."""
