"""This package runs packs on Ray Tune, on a private Ray or on one that exists already."""
