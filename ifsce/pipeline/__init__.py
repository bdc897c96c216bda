"""Arrays in, arrays out: the maths of every method."""
