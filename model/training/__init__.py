"""`tenfold train`: the only place that imports PyTorch. `recipe` and `start` can be used without it."""
