"""New classes from a few photos, without PyTorch."""
