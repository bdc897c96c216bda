"""Try several methods on the same images: one table of quality and time, and a picture."""

import argparse
import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from ifsce.cli import text
from ifsce.cli.options import declare_inputs, declare_settings, given_settings
from ifsce.errors import UsageError
from ifsce.settings import METHODS, RunSettings, Settings

_SETTINGS = {setting.name for setting in fields(Settings)} - {"method"}
_SETTINGS |= {"mask", "truth", "sample", "ignore_label", "workers", "quiet", "max_pixels", "config"}


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... --truth DIR --methods A,B,... [settings]"
    declare_inputs(parser)
    parser.add_argument("--methods", metavar="A,B,...", help=f"some of {', '.join(METHODS)} (default: all)")
    parser.add_argument("--picture", metavar="FILE", help="the PNG to write (default: a new comparison.png)")
    parser.add_argument("--json", action="store_true", help="print the table as JSON")
    declare_settings(parser, _SETTINGS.__contains__)


def call(arguments: argparse.Namespace) -> int:
    from ifsce.flows.scores.comparison import compare
    from ifsce.report.comparison_picture import is_sheet

    methods = (arguments.methods or "").replace(",", " ").split()
    picture = Path(arguments.picture).expanduser() if arguments.picture else _unused_name()
    if picture.is_dir() or not picture.parent.is_dir():
        raise UsageError(f"The picture cannot be written as {picture}; name a file in a folder that exists.")
    if picture.exists() and not is_sheet(picture.read_bytes()):
        raise UsageError(f"{picture} is not the picture of an earlier comparison; choose another name.")
    comparison = compare(arguments.inputs, methods, RunSettings.of(given_settings(arguments)))
    if arguments.json:
        print(json.dumps({"methods": comparison.rows, "problems": comparison.problems}, indent=2))
    else:
        print(*_table(comparison.rows), *text.failure_lines(comparison.problems), sep="\n")
    if comparison.picture:  # after the table, which a folder that cannot be written must not cost
        picture.write_bytes(comparison.picture)
        if not arguments.json:
            print(f"The methods are side by side in {text.printable(str(picture))}.")
    return 1 if comparison.problems else 0


def _unused_name() -> Path:
    names = (Path(f"comparison{f'-{n}' if n > 1 else ''}.png") for n in itertools.count(1))
    return next(name for name in names if not name.exists())


def _table(rows: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    scored = any(row["images"] for row in rows.values())
    columns = (text.SCORES if scored else {}) | {"ms": "ms/image"}
    width = max(map(len, ["method", *rows]))
    yield f"{'method':<{width}}" + "".join(f"{title:>10}" for title in columns.values())
    for method, row in rows.items():
        cells = (
            "-" if row[name] is None else f"{row[name]:.{1 if name == 'ms' else 4}f}" for name in columns
        )
        yield f"{method:<{width}}" + "".join(f"{cell:>10}" for cell in cells)
