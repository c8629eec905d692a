"""Networks, classifiers, their training and their metrics."""
