"""Pictures from real traffic, their true classes, and what those say of a model. The folder is the only state."""
