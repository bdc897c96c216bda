"""The parts of `ifsce.storage.images`: one module per format, then colour and orientation."""
