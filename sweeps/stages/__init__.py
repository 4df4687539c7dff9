"""The stages of a sweep, which decide what to train next, and the loop that runs them."""
