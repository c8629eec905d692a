"""Diagnosing rods and tubes with one mode, L(0,1) or T(0,1), and a pulse taken from the record."""
