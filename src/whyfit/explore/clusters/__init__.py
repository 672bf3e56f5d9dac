"""Groups of rows: finding them, testing whether they are real, and describing them."""
