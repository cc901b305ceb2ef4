"""`python -m hmmx` is the `hmmx` command."""

from hmmx.cli import main

main()
