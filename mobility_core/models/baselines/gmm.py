"""`gmm`: the global Markov model."""

from mobility_core.models.baselines.markov import MarkovChain


class GlobalMarkov(MarkovChain):
    """Where everybody went next from the current location."""

    @property
    def order(self) -> int:
        return 1
