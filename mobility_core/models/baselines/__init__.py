"""The baselines, which count or copy. Each has a file of its name. `markov`, `similarity` and `viterbi` serve them."""
