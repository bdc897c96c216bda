"""The step that settles shared classes: given, kept, fitted or taught."""
