"""Histograms. Each divides an image's pixels into *units*, which are what the methods cluster."""
