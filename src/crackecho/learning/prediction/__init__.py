"""Estimates with intervals from a trained network, without torch: `predictor` is the entry."""
