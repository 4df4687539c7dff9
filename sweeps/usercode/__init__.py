"""The user's own module or training function: finding, importing and calling it."""
