"""Sweeps on other machines, through Ray's Jobs API and its cluster launcher."""
