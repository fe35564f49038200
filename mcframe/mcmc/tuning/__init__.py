"""What proposals and kernels learn in warm-up: scales, covariances and step sizes."""
