"""What `mobility forget`, `prune` and `remove` do to each place in a workspace."""
