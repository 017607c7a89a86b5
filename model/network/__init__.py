"""A network as a list of layers: its definition in NumPy, its ONNX graph and its int8 form."""
