"""Simulated call detail records of foreign visitors to Italy, with the operator's cell table."""

from mobility_core.records.simulator.season import simulate, write_simulation

__all__ = ["simulate", "write_simulation"]
