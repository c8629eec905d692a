"""A recording in, a verdict out."""
