"""The papers' two networks, `lstm` and `encdec`, and what every network shares: `training`, `runtime` and `layers`."""
