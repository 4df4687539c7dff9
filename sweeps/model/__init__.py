"""The model that a sweep keeps: raw rows in, predictions out."""
