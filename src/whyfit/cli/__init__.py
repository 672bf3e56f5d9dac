"""The command line: parse, call, print. Each command imports what it needs, so `--help` is instant."""
