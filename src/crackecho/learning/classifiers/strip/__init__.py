"""The strip studies: the paper's methods, two of ours, and the Bayes-optimal ceiling."""
