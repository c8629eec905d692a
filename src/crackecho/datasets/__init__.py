"""Sampling cases, bench effects, storage and splits."""
