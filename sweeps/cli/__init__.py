"""The commands. They turn arguments into calls, and do nothing else."""
