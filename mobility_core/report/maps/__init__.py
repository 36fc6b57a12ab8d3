"""The maps of the report: the ground that they are drawn on, the counts of visitors, and their cards."""
