"""Finding and reading what users give: images, masks and references."""
