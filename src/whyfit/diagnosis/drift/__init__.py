"""New rows against summaries of the training rows: broken columns, and shifts in columns, classes and errors."""
