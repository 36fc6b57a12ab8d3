"""`vgmm`: the variable-order global Markov model."""

from mobility_core.models.baselines.markov import Chain


class VariableMarkov(Chain):
    """Where everybody went next after the longest end of the window that was seen in training."""
