"""Stacked networks: every tensor leads with the member axis."""
