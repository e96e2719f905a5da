"""What a pass learns about a column, batch by batch."""
