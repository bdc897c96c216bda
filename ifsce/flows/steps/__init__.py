"""A run's later steps: tiles, measurements, tables, the summary and the page."""
