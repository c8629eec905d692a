"""The search over hypotheses: `best_first` is the entry, and the rest propose its moves."""
