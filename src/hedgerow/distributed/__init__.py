"""Work on a Dask cluster: joining it, reading a table in pieces, and fitting trees to those."""
