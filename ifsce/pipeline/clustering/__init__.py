"""General algorithms over weighted points, which know nothing of images."""
