"""Plans, served as A2A agents. A task is a run, so the ledger is the only store."""
