"""Several nodes, one model: the ledger replicated through Redis Streams."""
