"""Two networks that place users and items by their columns, so that a dot product is the score."""
