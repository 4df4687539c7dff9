"""Reads the sweep file into typed values and a search space."""
