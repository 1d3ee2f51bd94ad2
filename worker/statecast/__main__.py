"""`python -m statecast`."""

from statecast.cli import main

main()
