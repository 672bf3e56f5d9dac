"""Data without labels: clusters, anomalies, maps, baskets and hidden states."""
