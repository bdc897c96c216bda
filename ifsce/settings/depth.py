"""The default of `bit_depth`. The decoders and the pipeline both go by it."""

_USUAL = (8, 10, 12, 14, 16)


def bits_for(largest: int) -> int:
    """The depth of the data in a 16-bit image, judged by its largest visible value."""
    return next(bits for bits in _USUAL if largest < 2**bits)
