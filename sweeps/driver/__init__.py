"""The process that runs a sweep: it plans it, opens its ledger and drives its stages."""
