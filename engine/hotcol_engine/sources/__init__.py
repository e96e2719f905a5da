"""Where rows come from. Every source gives batches whose columns are read on demand."""
