"""The default search: many candidates on shared folds, and the best vote among them."""
