"""Principal components: the centred table, its solvers, the fitted projection, and the estimator over them."""
