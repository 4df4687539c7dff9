"""This package runs sweeps on other machines, through Ray's Jobs API and cluster launcher."""
