"""The package's version. The build reads the same file."""

from pathlib import Path

__version__ = Path(__file__).parent.with_name("VERSION").read_text().strip()
