"""One differentiable Gaussian renderer, for CPU and CUDA, and marks on pictures."""
