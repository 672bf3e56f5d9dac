"""Normal distributions, their mixtures, and the anomaly detector that is a mixture of one."""
