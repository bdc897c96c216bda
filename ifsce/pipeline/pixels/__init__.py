"""Work on whole images: from a file's values to colours, and from units back to pixels."""
