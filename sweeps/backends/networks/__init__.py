"""Networks that regsweep trains itself."""
