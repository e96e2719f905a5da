"""Steps that make a few columns of many."""
