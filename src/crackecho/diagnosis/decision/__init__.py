"""From ranked hypotheses to a verdict with intervals."""
