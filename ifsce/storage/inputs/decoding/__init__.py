"""Formats that are decoded whole, one module each; and colour and orientation, for every format."""
