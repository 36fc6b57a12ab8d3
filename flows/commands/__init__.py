"""What each command of `mobility` does."""
