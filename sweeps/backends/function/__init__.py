"""A user's training function."""
