"""Recommenders: from ratings or clicks to lists of items."""
