"""Reads JSON and JSON Lines as a table, with a row for each object."""

import json
import re
from typing import Any, NamedTuple

from aia.errors import InputError
from aia.labels.cells import from_json, is_image_name
from aia.labels.tables import Row, Table

# A table's first heading may start with a bracket too, as in [image]. JSON under a comment or a fence of
# Markdown is not valid, but is better refused as JSON than as a table.
_START_OF_JSON = re.compile(r'\s*+(?:(?://|#|```).*\s*)*+(\{|\[\s*[{\[\]"])')
_NEXT_DOCUMENT = re.compile(r"[^\s\ufeff]")


class Record(NamedTuple):
    number: int  # its line, or its place in a list
    value: Any


def is_json(text: str) -> bool:
    return bool(_START_OF_JSON.match(text))


def read_documents(text: str) -> list[Record]:
    """Parse the one document of a JSON file, or the many of JSON Lines. Numbers stay text."""
    decoder = json.JSONDecoder(parse_int=str, parse_float=str)
    documents = []
    line = 1
    previous_start = 0
    end = 0
    try:
        while first_character := _NEXT_DOCUMENT.search(text, end):
            start = first_character.start()
            line += text.count("\n", previous_start, start)
            value, end = decoder.raw_decode(text, start)
            documents.append(Record(line, value))
            previous_start = start
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"line {line}: the JSON is nested too deeply") from None
    return documents


def json_table(documents: list[Record]) -> Table:
    """Make a column of each field that any object has, whatever its letter case."""
    records = _records(documents)
    headings: dict[str, str] = {}
    for record in records:
        if not isinstance(record.value, dict):
            raise InputError(f"row {record.number}: must be an object with image and keywords")
        if _is_label_studio_task(record.value):
            raise InputError("this is Label Studio's full export; export the project as JSON-MIN or CSV")
        for name in record.value:
            headings.setdefault(name.strip().casefold(), name.strip())
    rows = []
    for record in records:
        values = {name.strip().casefold(): value for name, value in record.value.items()}
        rows.append(Row(record.number, [from_json(values.get(key)) for key in headings]))
    return Table(list(headings.values()), rows)


def _records(documents: list[Record]) -> list[Record]:
    """Unpack a single document that lists the rows, or that maps each image to its keywords."""
    if len(documents) > 1:
        return documents
    whole = documents[0].value
    if isinstance(whole, list):
        values = whole
    elif whole and all(map(is_image_name, whole)):
        values = [{"image": image, "keywords": keywords} for image, keywords in whole.items()]
    else:
        return documents
    return [Record(number, value) for number, value in enumerate(values, 1)]


def _is_label_studio_task(fields: dict[str, Any]) -> bool:
    """Such a task hides its image and keywords deep within, while its plain fields are only bookkeeping."""
    has_results = "annotations" in fields or "completions" in fields
    return has_results and isinstance(fields.get("data"), dict)
