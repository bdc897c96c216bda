"""Connected regions: superpixels, merged into a hierarchy by a fitted cost, and cut."""
