"""k-means: the nearest centre, the start, Lloyd's iterations, mini-batches, and the estimators over them."""
