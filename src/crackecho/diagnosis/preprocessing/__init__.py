"""From a recording as read to baseband samples with their noise level."""
