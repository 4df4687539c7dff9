"""Arguments to calls, and nothing else."""
