"""Calibration of the diagnosis, the oracle fit and the beam paper's protocol."""
