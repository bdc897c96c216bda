"""The default method: one energy that starts the paper's stages, and judges what they find."""
