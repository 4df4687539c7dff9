"""Where packs run: on Ray Tune, or in this process."""
