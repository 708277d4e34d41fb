import ast
import inspect
from pathlib import Path

import pytest

import aia
import aia_core

COMPILED = [name for name in aia_core.__all__ if name not in ("cpu_level", "get_include")]


def test_both_packages_have_one_version():
    assert aia_core.__version__ == aia.__version__


@pytest.mark.parametrize("name", COMPILED)
def test_inspect_and_editors_see_the_same_parameters(name):
    member = getattr(aia_core, name)
    stub = Path(aia_core.get_include(), *member.__module__.split(".")).with_suffix(".pyi")
    declared = next(
        node for node in ast.parse(stub.read_text("utf-8")).body if getattr(node, "name", "") == name
    )
    if isinstance(declared, ast.ClassDef):
        declared = next(node for node in declared.body if node.name == "__init__")
    arguments = [*declared.args.args, *declared.args.kwonlyargs]
    expected = [argument.arg for argument in arguments if argument.arg != "self"]
    assert list(inspect.signature(member).parameters) == expected
