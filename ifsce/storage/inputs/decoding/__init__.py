"""The parts of `ifsce.storage.inputs.images`: one module per format, then colour and orientation."""
