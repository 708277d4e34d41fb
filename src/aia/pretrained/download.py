"""Downloads a file from the model hub, and says why if it cannot."""

import errno
import os
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aia._base.extras import require

_LONGEST_TIMEOUT = 86_400  # seconds
_DISK_FULL = errno.ENOSPC, errno.EDQUOT


class DownloadError(Exception):
    """The message gives the cause, and what would help."""


def download(model: str, revision: str, name: str, *, again: bool) -> Path:
    """Return the file's path in the hub client's cache. With `again`, the copy that is there is replaced."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    hub = require("huggingface_hub", "balanced")
    constants: Any = require("huggingface_hub.constants", "balanced")
    constants.HF_HUB_DISABLE_TELEMETRY = True  # the program may have imported it before
    # People set a huge timeout to mean none, and the hub's HTTP library overflows on it.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_TIMEOUT)
    # The weights are public, so the hub itself is never told who asks. A private mirror may have to be.
    mirror = os.environ.get("HF_ENDPOINT")
    token = os.environ.get("HF_TOKEN") if mirror else None
    try:
        path = hub.hf_hub_download(
            model, name, revision=revision, endpoint=mirror, token=token or False, force_download=again
        )
    except Exception as error:  # the hub's client raises its own errors and those of its HTTP library
        if constants.HF_HUB_OFFLINE:
            raise DownloadError("HF_HUB_OFFLINE is set. Unset it") from None
        raise DownloadError(_explanation(error, mirror or "huggingface.co")) from None
    return Path(path)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _explanation(error: Exception, host: str) -> str:
    causes = list(_causes(error))
    for cause in causes:
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in (401, 403):
            return f"{host} refused it with status {status}. For a mirror, set HF_ENDPOINT and HF_TOKEN"
        if status is not None:
            return f"{host} answered with status {status}. Try again later"
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"the certificate of {host} is not trusted ({cause.verify_message}). "
                "Set SSL_CERT_FILE to your network's certificates"
            )
    for cause in causes:
        if isinstance(cause, OSError) and (cause.filename or cause.errno in _DISK_FULL):
            place = cause.filename or "its folder"
            return f"the hub's cache cannot be written ({place}: {cause.strerror}). Set HF_HOME to another"
    last = causes[-1]
    reason = getattr(last, "strerror", None) or str(last) or type(last).__name__
    return f"{host} cannot be reached ({reason}). Connect to it once"
