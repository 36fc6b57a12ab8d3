"""The papers' two networks, and the loop that trains every network."""
