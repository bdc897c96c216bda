"""`ifsce evaluate` and `ifsce compare`, which need no OUT."""
