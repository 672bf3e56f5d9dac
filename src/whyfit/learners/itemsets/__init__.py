"""Frequent item sets, and the association rules among them."""
