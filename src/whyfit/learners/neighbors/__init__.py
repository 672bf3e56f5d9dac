"""Nearest neighbours: the search, the fitted model, and the scikit-learn estimators over them."""
