"""ONNX graphs of a model: `network` converts its layers, and `graph` adds the front end."""
