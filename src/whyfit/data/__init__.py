"""From a file or a frame to typed columns, and from rows to splits."""
