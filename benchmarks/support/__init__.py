"""What the benchmarks share: mail, clients, a next hop, measures and tables."""
