"""`python -m ifsce`."""

from ifsce.cli.main import console

console()
