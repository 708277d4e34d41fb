"""``python -m aia``."""

from aia.cli import main

main(prog_name="aia")
