"""A free strip in plane stress: finite elements around its damage and weld, modes in between.

x runs along the strip from its left end, and y across it from the centre line.
"""
