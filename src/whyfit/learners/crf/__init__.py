"""Linear-chain conditional random fields on binary features."""
