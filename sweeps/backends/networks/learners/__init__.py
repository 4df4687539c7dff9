"""The candidates for a blend that are no networks. scikit-learn fits them, and tensors are kept."""
