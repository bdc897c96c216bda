"""Prefect's side of a run: its server, what its UI shows, and schedules."""
