"""Bundles, and what they make of raw records."""
