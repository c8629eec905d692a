"""Chebyshev tables that replace the eigensolves and meshes in batches."""
