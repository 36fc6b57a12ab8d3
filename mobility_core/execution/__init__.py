"""How work is run: shards, threads, Dask and DuckDB connections."""
