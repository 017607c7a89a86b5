"""Pictures in, predictions out. Nothing here knows about HTTP."""
