"""Fitted models that are no networks. Each holds only tensors, and predicts as an ensemble does."""
