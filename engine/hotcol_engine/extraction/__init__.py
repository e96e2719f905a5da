"""Many columns of numbers to a few: what is solved from co-moments, and what is applied."""
