"""Reads a table from a file or from memory, however its numbers and dates are written."""
