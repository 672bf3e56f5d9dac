"""Item-to-item models: each item links to a few others, and a history scores the sum of its links."""
