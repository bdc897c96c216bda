"""`store.zarr`: the checkpoints, the catalog, and their upkeep."""
