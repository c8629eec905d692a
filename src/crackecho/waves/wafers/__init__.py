"""Piezoelectric wafers on a beam's top face, as sources, sensors and scatterers."""
