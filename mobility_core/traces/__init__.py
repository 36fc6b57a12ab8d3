"""Events to examples: locations, sequences, the split, windows and linking."""
