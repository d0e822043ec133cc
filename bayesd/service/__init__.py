"""The engine as one worker offers it to every protocol: with receipts, metrics, limits and the log."""
