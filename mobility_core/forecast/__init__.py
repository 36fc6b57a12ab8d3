"""Crowd forecasts: how many devices will be seen at each place."""
