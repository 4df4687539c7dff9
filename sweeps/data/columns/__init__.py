"""Decides what each column of a table means, and encodes it as numbers."""
