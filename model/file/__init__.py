"""The model file. `docs/models.md` specifies its format."""
