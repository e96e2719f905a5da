"""`python -m hotcol` is the `hotcol` command."""

from hotcol.cli import main

main()
