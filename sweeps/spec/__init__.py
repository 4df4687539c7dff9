"""From the sweep file to typed values and a search space."""
