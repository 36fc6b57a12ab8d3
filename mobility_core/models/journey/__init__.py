"""`journey`: one network for any number of steps ahead and any pair of groups."""
