"""The shared neural network, its training, and the multilayer perceptrons over it."""
