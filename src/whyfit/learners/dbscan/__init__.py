"""DBSCAN: who is within reach of whom, the three walks that use it, and the scikit-learn estimator."""
