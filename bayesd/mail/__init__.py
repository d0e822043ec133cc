"""Reading and stamping messages."""
