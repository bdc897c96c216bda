"""Write a finished run in another tool's format."""

import argparse
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from ifsce.cli import text
from ifsce.storage.outputs.exports import FORMATS

if TYPE_CHECKING:
    from ifsce.flows.export import Remark


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the run's output folder")
    parser.add_argument("--format", required=True, choices=FORMATS, help="the format to write")
    parser.add_argument(
        "--to",
        required=True,
        metavar="PATH",
        help="the file or folder to write, as the format needs",
    )
    parser.add_argument("--images", metavar="DIR", help="the input folder, if it has moved since the run")
    parser.add_argument(
        "--image-url", metavar="URL", help="for label-studio, the input folder's address in a browser"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def call(arguments: argparse.Namespace) -> int:
    from ifsce.flows.export import export

    options = {name: getattr(arguments, name) for name in ("images", "image_url", "quiet")}
    exported = export(arguments.out, arguments.format, arguments.to, **options)
    lines = [
        f"Exported {text.count(exported.images, 'image')} to {exported.location}.",
        *_remarks("Not exported,", exported.left_out),
        *_remarks("Note on", exported.remarks),
        *exported.advice,
    ]
    print(*map(text.printable, lines), sep="\n")
    return 1 if exported.left_out else 0


def _remarks(title: str, remarks: Mapping[str, Remark]) -> Iterator[str]:
    for sentence, remark in sorted(remarks.items()):
        yield f"{title} {text.count(remark.count, 'image')}: {sentence}"
        yield from (f"  {path}" for path in remark.examples)
        if more := remark.count - len(remark.examples):
            yield f"  and {more:,} more"
