"""Training of the project's networks with PyTorch, on a GPU or a CPU."""
