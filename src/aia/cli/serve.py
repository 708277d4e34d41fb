"""``aia serve``."""

import os
from contextlib import suppress
from pathlib import Path

import click

from aia._base.extras import require
from aia.cli._common import PATH, say
from aia.errors import InputError

_COUNT = click.IntRange(1)
_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def _read_token(file: Path | None, *, no_token: bool) -> str | None:
    """Return the token in the file or else in the environment, or None if there is none."""
    text = file.read_text("utf-8-sig", "replace") if file else os.environ.get("AIA_TOKEN")
    if text is None:
        return None
    source = file or "AIA_TOKEN"
    if no_token:
        raise InputError(f"--no-token was given, but so was a token, in {source}; leave out one of them")
    token = text.strip()
    if not token:
        raise InputError(f"{source}: the token is empty")
    return token


def _say(message: str) -> None:
    with suppress(OSError):  # A log on a full disk must not end the service.
        say(f"aia: {message}")


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes any free port."
)
@click.option(
    "--workers", type=_COUNT, help="Processes that annotate.  [default: the cores that the process may use]"
)
@click.option(
    "--token-file", type=PATH, help="A file with the bearer token.  [default: the variable AIA_TOKEN]"
)
@click.option("--no-token", is_flag=True, help="Let other machines in without a token.")
@click.option(
    "--allow-host",
    "allow_hosts",
    metavar="NAME",
    multiple=True,
    help="Without a token, also answer to this name, and take posts from its pages. May be repeated.",
)
@click.option(
    "--access-log", type=PATH, metavar="FILE", help="Add a line of JSON for each reply; - is standard output."
)
@click.option("--max-bytes", "body_bytes", type=_COUNT, help="The largest body.  [default: 64 MiB]")
@click.option("--max-pixels", "pixels", type=_COUNT, help="The largest image.  [default: 80 million]")
@click.option("--max-files", "files", type=_COUNT, help="Files in one request.  [default: 100]")
@click.option("--max-queue", "queue", type=_COUNT, help="Requests waiting or in work.  [default: 128]")
@click.option(
    "--client-timeout",
    "client_seconds",
    type=click.FloatRange(0, 86400, min_open=True),
    help="Seconds for which a client may stall.  [default: 10]",
)
def serve(
    model_file: Path,
    host: str,
    port: int,
    workers: int | None,
    token_file: Path | None,
    no_token: bool,
    allow_hosts: tuple[str, ...],
    access_log: Path | None,
    **limits: int | None,
) -> None:
    """Annotate images over HTTP.

    POST an image to /annotate, or open / in a browser. Any address but a loopback one needs a token.
    SIGHUP reads MODEL again, and SIGTERM ends the server once the requests under way are answered.
    """
    if not hasattr(os, "fork"):
        raise InputError(
            "aia serve needs Linux or macOS; elsewhere, run aia.server.create_app under uvicorn, "
            "as docs/server.md shows"
        )
    token = _read_token(token_file, no_token=no_token)
    for variable in _THREAD_VARIABLES:
        os.environ[variable] = "1"  # A BLAS starts its threads as it is loaded.
    require("httptools", "server")
    require("uvloop", "server")

    from aia._base.workers import usable_cores
    from aia.server import standalone
    from aia.server.access import choose_access
    from aia.server.access_log import AccessLog
    from aia.server.limits import Limits
    from aia.server.listening import listen

    access = choose_access(token, allow_hosts)
    given_limits = {name: value for name, value in limits.items() if value is not None}
    with listen(host, port, loopback_only=token is None and not no_token) as listener:
        settings = standalone.Settings(
            model_path=model_file,
            workers=workers or usable_cores(),
            limits=Limits(**given_limits),
            access=access,
            log=AccessLog(access_log) if access_log else None,
        )
        standalone.run(listener, settings, _say)
