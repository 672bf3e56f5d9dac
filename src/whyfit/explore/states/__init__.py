"""The regimes of a sequence: finding them, testing whether they are real, and describing them."""
