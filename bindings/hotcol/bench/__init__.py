"""hotcol beside its peers: for `hotcol bench`, and for the project's own benchmarks."""
