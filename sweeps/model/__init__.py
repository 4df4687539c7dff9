"""Holds the model that a sweep keeps, which turns raw rows into predictions."""
