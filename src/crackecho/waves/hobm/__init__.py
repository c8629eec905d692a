"""The beam paper's higher-order beam model (HOBM): its mesh, in time and in frequency."""
