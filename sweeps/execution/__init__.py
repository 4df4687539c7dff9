"""Running trials: packing, the worker, Ray Tune and a local Ray."""
