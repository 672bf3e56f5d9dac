"""The HTTP server, the folder of versions and the request log. Only the server needs the `serve` extra."""
