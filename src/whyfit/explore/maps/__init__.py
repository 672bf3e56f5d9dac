"""Maps: a table's rows as points in a few dimensions."""
