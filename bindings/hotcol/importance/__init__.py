"""How much a fitted model relies on each column."""
