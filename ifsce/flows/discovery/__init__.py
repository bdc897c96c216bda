"""A run's first step: from what the user named to the catalog's items."""
