"""The ``aia`` command. Exit status: 0 done, 1 done but some files failed, 2 bad usage or input."""

import importlib
import sys
import warnings
from pkgutil import iter_modules
from typing import Any

import click

from aia._base.version import __version__
from aia.errors import InputError


class _Commands(click.Group):
    """Each public module of this package is the command of that name, and is imported only when needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        import numpy as np
        from PIL import Image

        from aia.cli._common import say
        from aia.images.formats import MAX_PIXELS

        Image.MAX_IMAGE_PIXELS = MAX_PIXELS  # global, so only a program may raise it
        # glibc keeps freed memory up to twice the largest block that it has seen freed. Without this one it
        # would return each decoder's buffers to the system, and page faults would take a third of the time.
        np.empty(24 << 20, np.uint8)
        warnings.filterwarnings("ignore", module=r"PIL\.")  # they name no file; real failures are reported
        warnings.showwarning = lambda message, *_, **__: say(f"aia: {message}")
        try:
            return super().invoke(ctx)
        except InputError as error:
            say(f"aia: {error}")
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            say(f"aia: {error.filename or 'output'}: {error.strerror or error}")
            try:
                sys.stdout.flush()
            except OSError:
                sys.stdout = None  # or Python would try again as it exits, and complain
        except MemoryError:
            say("aia: out of memory")
        except KeyboardInterrupt:
            ctx.exit(130)
        ctx.exit(2)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__)
def main() -> None:
    """Learn your own keywords from tagged images, then tag and search new ones, on a CPU.

    Exit status: 0 done, 1 done but some files failed, 2 bad usage or input.
    """
