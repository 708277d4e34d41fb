"""Runs the examples of a docstring or of a page."""

import doctest
import re


def run_examples(text, name):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    result = runner.run(doctest.DocTestParser().get_doctest(text, {}, name, name, 0))
    assert result.attempted
    assert not result.failed


def run_page(text, name):
    run_examples("\n".join(re.findall(r"```pycon\n(.*?)```", text, re.S)), name)
