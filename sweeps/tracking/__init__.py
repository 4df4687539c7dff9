"""This package mirrors the ledger into MLflow, serves MLflow's UI and exports models to it."""
