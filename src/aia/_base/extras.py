"""Imports what only an extra installs."""

import importlib
from types import ModuleType

from aia.errors import InputError


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(
            f"this needs the extra '{extra}' ({module} is missing): in aia's source folder, "
            f"run pip install '.[{extra}]'"
        ) from None
