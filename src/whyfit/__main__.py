"""`python -m whyfit` is the `whyfit` command."""

from whyfit.cli.app import main

if __name__ == "__main__":
    main()
