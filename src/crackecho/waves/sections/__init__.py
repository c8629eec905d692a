"""Cross-sections: the wavenumbers and mode shapes of a uniform specimen."""
