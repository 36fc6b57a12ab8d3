"""`vgmm`: the variable-order global Markov model."""

from mobility_core.models.baselines.markov import MarkovChain


class VariableMarkov(MarkovChain):
    """Where everybody went next after the longest end of the window that was seen in training."""
