"""Support vector machines: the kernels, the solver, calibration, and the scikit-learn estimators over them."""
