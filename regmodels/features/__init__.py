"""What methods learn from the inputs alone, before any network trains."""
