"""A finished run, opened in Python or exported."""
