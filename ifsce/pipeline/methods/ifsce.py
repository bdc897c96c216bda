"""The default method. It declares the paper's stages, so the two share every checkpoint."""

from ifsce.pipeline.methods.ifsce_paper import declare

__all__ = ["declare"]
