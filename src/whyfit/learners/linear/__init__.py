"""Linear models: any loss with any penalty, by any solver that can take the pair."""
