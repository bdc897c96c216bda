"""Bytes in and out: finding and reading images, the checkpoint store, masks and tables."""
