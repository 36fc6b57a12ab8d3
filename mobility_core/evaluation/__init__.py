"""Metrics, strata and confidence intervals."""
