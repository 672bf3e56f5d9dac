"""The isolation forest: its growth, the fitted model, and the scikit-learn estimator over them."""
