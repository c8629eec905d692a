"""One adapter per container format. Each has `read_channels(path)` and imports its library."""
