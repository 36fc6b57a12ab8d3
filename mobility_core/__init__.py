"""Predict where foreign visitors go next from call detail records."""
