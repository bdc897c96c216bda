"""Label Studio: one JSON file of tasks, each with a prediction that has a brush region for each class."""

import base64
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import quote
from xml.sax.saxutils import escape

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from ifsce.errors import ImageError
from ifsce.settings.values import hex_color
from ifsce.storage.backends.locations import is_url
from ifsce.storage.inputs.images import bit_depth
from ifsce.storage.inputs.sources import open_source
from ifsce.storage.outputs.exports._collection import Collection, Segmented
from ifsce.storage.outputs.exports._colors import distinct_colors
from ifsce.storage.outputs.exports._file import to_json, write_file
from ifsce.storage.outputs.exports._runs import Counts, class_runs

LINKS_IMAGES = True

_Legend = list[dict[str, str]]  # the attributes of each class's Label tag

_OBJECT, _CONTROL = "image", "label"  # the names of the two tags in the labelling configuration
_UPLOAD_LIMIT = 250 * 2**20  # the default of its DATA_UPLOAD_MAX_MEMORY_SIZE
_FOR_BROWSERS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".apng", ".webp", ".avif", ".gif", ".bmp")
_LONGEST_JPEG = 65_500
_MOST_LISTED = 32  # classes in the configuration. With more, each task lists its own, under this key:
_OWN_LABELS = "labels"

# A brush is a stream of bits that codes 8-bit RGBA values. The header gives their number in 32 bits, the bits
# of a value less one in 5, and four widths less one in 4 each. A run is a 1, the choice of a width in 2 bits,
# its length less one in that width, and its value.
_WIDTHS = (4, 6, 9, 16)
_HEADER = 7 << 16 | sum(width - 1 << 12 - 4 * choice for choice, width in enumerate(_WIDTHS))
_MOST_PIXELS = 2**30
_LONGEST = 2**14  # pixels in a run
_RUNS_AT_ONCE = 2**18
_DECIMALS = np.array([b"%d," % byte for byte in range(256)], "S4")


def _run_table() -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """By the pixels in a run of zeros: its bits at the top of 64, and how many they are."""
    lengths = np.maximum(4 * np.arange(_LONGEST + 1) - 1, 0)
    choices = np.searchsorted([2**width for width in _WIDTHS], lengths, "right")
    widths = np.array(_WIDTHS)[choices]
    return ((4 + choices) << widths | lengths).astype(np.uint64) << np.uint64(8), widths + 11


_RUN_BITS, _RUN_SIZES = _run_table()


def write(collection: Collection, location: str) -> list[str]:
    colors = distinct_colors(len(collection.names))[1:]
    legend = [
        {"value": name, "background": hex_color(color)}
        for label, (name, color) in enumerate(zip(collection.names, colors, strict=True), 1)
        if label not in collection.ignored
    ]
    advice = ["In Label Studio, make a project with this labelling configuration:", *_config(legend)]
    if collection.image_url:
        advice.append("Then import the file.")
    elif is_url(originals := collection.originals.location):
        advice.append(f"Add {originals} as its source storage, without syncing it. Then import the file.")
    else:
        advice += [
            "Start Label Studio with LABEL_STUDIO_LOCAL_FILES_SERVING_ENABLED=true.",
            f"Add {originals} as the project's local storage, without syncing it. Then import the file.",
        ]
    if (size := write_file(location, _document(collection, legend), end=b'"}}\n]\n')) > _UPLOAD_LIMIT:
        advice.append(
            f"The file is over its upload limit; start it with DATA_UPLOAD_MAX_MEMORY_SIZE={2 * size}."
        )
    return advice


def _config(legend: _Legend) -> list[str]:
    def attribute(text: str) -> str:
        escaped = escape(text, {'"': "&quot;"})
        return "".join(char if " " <= char <= "~" else f"&#{ord(char)};" for char in escaped)

    control = f'  <BrushLabels name="{_CONTROL}" toName="{_OBJECT}"'
    if len(legend) > _MOST_LISTED:
        labels = [f'{control} value="${_OWN_LABELS}"/>']
    else:
        tags = (
            f'<Label value="{attribute(each["value"])}" background="{each["background"]}"/>'
            for each in legend
        )
        labels = [f"{control}>", *(f"    {tag}" for tag in tags), "  </BrushLabels>"]
    image = f'  <Image name="{_OBJECT}" value="${_OBJECT}" zoom="true" zoomControl="true"/>'
    return ["<View>", image, *labels, "</View>"]


def _document(collection: Collection, legend: _Legend) -> Iterator[bytes]:
    for number, task in enumerate(collection.map(partial(_task, collection, legend))):
        yield b"},\n" if number else b"[\n"
        yield from task
    yield b',"meta":{"checksum":"'


def _up_to(value: dict[str, Any], key: bytes) -> bytes:
    """An object's JSON, up to the value of one more key."""
    return b'%s,"%s":' % (to_json(value)[:-1], key)


def _task(collection: Collection, legend: _Legend, image: Segmented) -> list[bytes]:
    """Its JSON in pieces, without the last brace."""
    labels = image.labels()
    if labels.size >= _MOST_PIXELS:
        raise ImageError("Label Studio's brushes hold less than 2^30 pixels.")
    confidence = image.outcome.confidence
    data: dict[str, Any] = {_OBJECT: _address(collection, image), "path": image.path}
    if len(legend) > _MOST_LISTED:
        data[_OWN_LABELS] = legend[: len(image.outcome.pixels)]
    pieces = [
        _up_to({"data": data}, b"predictions"),
        b"[%s[" % _up_to({"model_version": "ifsce", "score": round(confidence or 0.0, 6)}, b"result"),
    ]
    shared = {"type": "brushlabels", "from_name": _CONTROL, "to_name": _OBJECT, "image_rotation": 0}
    size = {"original_width": labels.shape[1], "original_height": len(labels)}
    for number, (label, rle) in enumerate(brushes(labels)):
        region = _up_to({"id": f"class{label}"} | shared | size, b"value")
        value = _up_to({"format": "rle", "brushlabels": [collection.names[label - 1]]}, b"rle")
        pieces += [b"%s%s%s[" % (b"," * (number > 0), region, value), rle, b"]}}"]
    return [*pieces, b"]}]"]


def _suits_browsers(collection: Collection, image: Segmented) -> bool:
    """Browsers know few formats, and cannot be trusted to turn a PNG or a WebP by its EXIF.

    They show 12-bit data in a 16-bit PNG as nearly black.
    """
    name = image.path.lower()
    if name.endswith((".png", ".apng", ".webp")) and (
        data := collection.originals.read_if_present(image.path)
    ):
        if 0 < bit_depth(data, max_pixels=_MOST_PIXELS) < 16:
            return False
        if (b"eXIf" if data.startswith(b"\x89PNG") else b"EXIF") in data:
            with open_source(None, "", _MOST_PIXELS, data) as source:
                return source.raster().orientation not in range(2, 9)
    return name.endswith(_FOR_BROWSERS)


def _address(collection: Collection, image: Segmented) -> str:
    if not _suits_browsers(collection, image):
        if max(image.shape) > _LONGEST_JPEG:
            raise ImageError("Browsers cannot show the original, and it is too long for a JPEG copy.")
        copy = imagecodecs.jpeg8_encode(image.picture(), level=92)
        collection.remark(
            image.path, "Browsers cannot show the original as it is, so the task holds a JPEG copy."
        )
        return f"data:image/jpeg;base64,{base64.b64encode(copy).decode()}"
    if base := collection.image_url:
        return base + "/" * (not base.endswith(("/", "="))) + quote(image.path)
    location = collection.originals.locate(image.path)
    # Label Studio signs a bucket's URL itself, and takes the key as it is written.
    return location if is_url(location) else f"/data/local-files/?d={quote(location.lstrip('/'))}"


def brushes(labels: NDArray[Any]) -> Iterator[tuple[int, bytes]]:
    """Each class that is present, with the bytes of its brush as decimal numbers between commas."""
    for label, edges in class_runs(labels.reshape(-1)):
        decimals = _DECIMALS.take(_packed(edges[1:] - edges[:-1], labels.size))
        yield label, decimals.tobytes().translate(None, b"\0")[:-1]


def _packed(counts: Counts, pixels: int) -> NDArray[np.uint8]:
    values = np.zeros(len(counts), np.uint8)
    values[1::2] = 255
    if counts.max() > _LONGEST:
        parts = -(-counts // _LONGEST)
        values, rests, counts = values.repeat(parts), counts, np.full(parts.sum(), _LONGEST, np.int32)
        counts[parts.cumsum()[rests > 0] - 1] = (rests[rests > 0] - 1) % _LONGEST + 1
    elif not counts[0]:
        values, counts = values[1:], counts[1:]

    # A run has at most 27 bits, so it lies within the 32-bit word in which it starts and the next.
    words = np.zeros(len(counts) + 3, np.uint32)
    words[:2], position = (4 * pixels, _HEADER << 11), 53
    for start in range(0, len(counts), _RUNS_AT_ONCE):
        some = slice(start, start + _RUNS_AT_ONCE)
        sizes = _RUN_SIZES.take(counts[some])
        stops = sizes.cumsum() + position
        word, position = (stops - sizes) >> 5, int(stops[-1])
        pairs = (_RUN_BITS.take(counts[some]) | values[some]) << (64 + (word << 5) - stops).view(np.uint64)
        firsts = np.flatnonzero(np.concatenate([[True], word[1:] != word[:-1]]))
        pairs = np.diff(pairs.cumsum().take(np.append(firsts[1:], len(word)) - 1), prepend=np.uint64(0))
        words[word[0] : word[-1] + 1] |= (pairs >> np.uint64(32)).astype(np.uint32)
        words[word[0] + 1 : word[-1] + 2] |= pairs.astype(np.uint32)
    return words[: position // 32 + 1].astype(">u4").view(np.uint8)[: -(-position // 8)]
