"""The simulated tasks and the training loop that make the weights of `pretrained`."""
