"""Labelled pictures, from whatever form the user has them in."""

from model.datasets.dataset import Dataset, class_names, label_indices
from model.datasets.opening import open_dataset, open_for_training
from model.datasets.sample import Sample

__all__ = ["Dataset", "Sample", "class_names", "label_indices", "open_dataset", "open_for_training"]
