"""The models, one file a family, and the loop that trains the networks."""
