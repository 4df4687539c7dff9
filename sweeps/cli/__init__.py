"""The commands turn arguments into calls, and do nothing else."""
