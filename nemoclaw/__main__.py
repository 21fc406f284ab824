"""`python -m nemoclaw`."""

from nemoclaw.cli import main

main()
