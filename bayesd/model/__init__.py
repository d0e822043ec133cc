"""Features, the table and the scorers: pure numpy."""
