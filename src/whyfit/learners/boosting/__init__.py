"""Gradient boosting: the settings, the rounds, and the scikit-learn estimators over them."""
