"""The one process that runs a sweep and writes its ledger."""
