"""Neural nets, in PyTorch."""
