"""Erasing users, or records beyond an age, from files of every kind, and searching for what is left."""
