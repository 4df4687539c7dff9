"""This package runs packs: on Ray Tune, or in this process."""
