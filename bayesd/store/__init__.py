"""What is kept on disk: the ledger, checkpoints and receipts."""
