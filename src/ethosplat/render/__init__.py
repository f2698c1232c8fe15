"""One differentiable Gaussian renderer, for CPU and CUDA."""
