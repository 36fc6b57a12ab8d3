"""The baselines, which count or copy. Each has a file of its name, and the other files serve them."""
