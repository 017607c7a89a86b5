"""`tenfold train`: the only place that imports PyTorch. A recipe is read and checked without it."""
