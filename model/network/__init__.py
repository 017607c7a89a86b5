"""A network as a list of layers: its definition in NumPy, its ONNX graph and its int8 form."""

from model.network import transformer as transformer  # so that its layers are among the known types
