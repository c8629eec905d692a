"""Fitting and ranking hypotheses about the specimen."""
