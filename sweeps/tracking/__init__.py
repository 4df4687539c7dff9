"""Everything that touches MLflow: the mirror of the ledger, the UI and the exported model."""
