"""Getting jobs done: in this process, on the embedded Dask cluster, or on the user's."""
