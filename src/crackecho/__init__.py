"""Find, locate and size cracks in beams from one guided-wave recording."""
