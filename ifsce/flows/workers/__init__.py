"""Getting jobs done: on threads, on the embedded Dask cluster, or on the user's."""
