"""The diagnosis of someone else's estimator, by trials on its clones."""
