"""Strange rows: how strange each one is, and which columns make it so."""
