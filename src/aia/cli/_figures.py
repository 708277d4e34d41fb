"""Prints a model's figures."""

from collections.abc import Mapping
from typing import Any

import click


def print_figures(figures: Mapping[str, Any]) -> None:
    click.echo(
        "{images} images, {words} keywords\n"
        "Five words per image   P {precision:.1f}  R {recall:.1f}  F1 {f1:.1f}  N+ {n_plus}\n"
        "Default output         P {default_precision:.1f}  R {default_recall:.1f}  "
        "({default_keywords_per_image:.1f} keywords per image)\n"
        "Images for a keyword   MAP {map:.1f}  BEP {bep:.1f}\n"
        "Keywords for an image  iMAP {imap:.1f}  iBEP {ibep:.1f}".format(**figures)
    )
