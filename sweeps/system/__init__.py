"""This package holds the file, process and Ray helpers that several parts of regsweep share."""
