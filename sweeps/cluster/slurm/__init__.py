"""Runs a sweep as a batch job of Slurm."""
