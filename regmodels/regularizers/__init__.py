"""Regularizers that act through hooks: one file for each family, listed in `registry`."""
