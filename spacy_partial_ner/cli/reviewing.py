"""`review`, `correct` and `suggest`."""

from typer import Typer

app = Typer()
