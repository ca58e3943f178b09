"""`train`, `predict` and `evaluate` on a Dask cluster."""
