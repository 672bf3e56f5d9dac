"""A vector for each user and item, from ratings, likes or clicks, and the search for the best items."""
