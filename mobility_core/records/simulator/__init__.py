"""Simulated call detail records of foreign visitors to Italy, with the operator's cell table and the truth."""

from mobility_core.records.simulator.season import simulate, write_simulation
from mobility_core.records.simulator.truth import Truth, simulate_truth, write_truth

__all__ = ["Truth", "simulate", "simulate_truth", "write_simulation", "write_truth"]
