"""Running a model, and the "unknown" rule."""
