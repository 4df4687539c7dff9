"""Reads images and scales their pixels."""
