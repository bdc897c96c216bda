"""What makes loops fast: numba kernels, their array types, and vector instructions."""
