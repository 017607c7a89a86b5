"""Looking into one answer: the heat map and the layer view."""
