"""What workers do: each job is a plain callable that is safe to repeat."""
