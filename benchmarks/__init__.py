"""Each job beside the usual way of doing it. `python -m benchmarks --help` lists them."""
