"""Statistics: arrays and records in, numbers out."""
