"""The ``aia`` command. Exit status: 0 done, 1 done but some files failed, 2 bad usage or input."""

import importlib
import signal
import sys
from collections.abc import Sequence
from pkgutil import iter_modules
from typing import Any

import click

from aia._base.version import __version__
from aia.cli._interrupts import STATUS, ending_on_interrupt
from aia.errors import InputError

_WITH_OWN_SIGNALS = ["serve"]  # these finish what is under way


class _Commands(click.Group):
    """Each public module of this package is the command of that name, and is imported only when needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def main(self, args: Sequence[str] | None = None, *others: Any, **options: Any) -> Any:
        if sys.platform == "win32":
            from aia.cli._windows_streams import set_up_streams

            set_up_streams()
        arguments = sys.argv[1:] if args is None else list(args)
        if arguments and arguments[0] in _WITH_OWN_SIGNALS:
            if hasattr(signal, "SIGHUP"):  # A request to reload must not end a server that is still starting.
                signal.signal(signal.SIGHUP, signal.SIG_IGN)
            return super().main(args, *others, **options)
        with ending_on_interrupt():
            return super().main(args, *others, **options)

    def invoke(self, ctx: click.Context) -> Any:
        from aia.cli._common import say

        try:
            from aia.cli._process_settings import set_up_process

            set_up_process()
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
            ctx.exit(STATUS)
        ctx.exit(2)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__)
def main() -> None:
    """Learn your own keywords from tagged images, then tag and search new ones, on a CPU.

    Exit status: 0 done, 1 done but some files failed, 2 bad usage or input.
    """
