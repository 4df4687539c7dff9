"""Collects, ships and imports the user's Python code."""
