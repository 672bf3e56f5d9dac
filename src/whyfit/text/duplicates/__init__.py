"""Near-duplicate documents."""
