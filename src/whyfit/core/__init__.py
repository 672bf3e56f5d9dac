"""What every other package stands on: kernels, threads, losses, metrics, the model file and errors."""
