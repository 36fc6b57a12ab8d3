"""The parts of the gates in `records.expectations`: the checks, their judging, their messages and their page."""
