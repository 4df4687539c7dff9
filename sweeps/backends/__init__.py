"""Everything that differs between the kinds of training that a sweep can run."""
