"""Where sweeps are stored: the home folder, each sweep's SQLite ledger, and its backup."""
