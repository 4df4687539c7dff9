"""What is kept: the home folder, the ledger and its mirror in MLflow."""
