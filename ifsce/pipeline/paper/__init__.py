"""The stages of the IFSCE paper, which the default shares."""
