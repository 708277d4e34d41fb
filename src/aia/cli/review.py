"""``aia review``."""

import socket
import threading
import webbrowser
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from aia._base.extras import require
from aia.cli._common import PATH, Failures, jobs_option, say
from aia.cli._library import Source, library_of, no_cache_option, tracked
from aia.errors import InputError

if TYPE_CHECKING:
    from aia.library.folders import Folder
    from aia.library.scoring import Scored
    from aia.review.session import Session

LOOPBACK = "127.0.0.1"


@click.command()
@click.argument("model_file", metavar="MODEL", type=PATH)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any that is free]")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@no_cache_option
@jobs_option
def review(
    model_file: Path, folder: Path, port: int, no_browser: bool, no_cache: bool, jobs: int | None
) -> None:
    """Teach keywords by answering questions about the photos under FOLDER, in a browser.

    Each answer goes into the photo's sidecar at once. Only this machine can reach the page. Ctrl-C ends it.
    """
    uvicorn = require("uvicorn", "server")
    from aia.review.app import ReviewApp

    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
    with listener, closing(ReviewApp(open_session(Source(model_file, jobs, None, no_cache), folder))) as app:
        origin = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        click.echo(f"{origin}/{app.secret}/")
        say("The page is at that address. Ctrl-C ends it; your answers are saved as you give them.")
        if not no_browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[f"{origin}/{app.ticket}"], daemon=True).start()
        config = uvicorn.Config(app, lifespan="off", ws="none", log_level="error", proxy_headers=False)
        uvicorn.Server(config).run([listener])


def open_session(source: Source, folder: Path) -> Session:
    """Score the photos that the cache does not know, and load all."""
    from aia.library.folders import Walk, list_with_state
    from aia.review.photos import Photos, predictions_of
    from aia.review.session import Session

    failures = Failures()
    with library_of(source) as library:
        model = library.model
        if not model.info()["embedding_space"]:
            raise InputError(f"{source.model_file}: review needs the preset fast, balanced or accurate")

        def score(unknown: list[Folder]) -> Iterable[Scored]:
            return tracked(library.score(unknown), lambda: sum(len(each.images) for each in unknown))

        folders = list(Walk([folder], failures, list_with_state))
        predicted = predictions_of(folders, library.cache, score, failures)
        photos = Photos(predicted, sum(len(each.images) for each in folders), len(model.vocabulary))
    if not len(photos):
        raise InputError(f"{folder}: holds no image that can be read")
    return Session(model, source.model_file, folder, photos, failures)
