"""Diagnosis of rigs whose arrivals overlap: wafers on a beam, and flat bars.

Every path is fitted with its true carrier phase, so the whole beam must be stated.
"""
