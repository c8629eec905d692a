"""Beam datasets: sampling cases, simulating, noise, augmentation and the simulated bench."""
