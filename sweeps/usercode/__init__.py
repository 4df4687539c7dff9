"""This package collects, ships and imports the user's Python code."""
