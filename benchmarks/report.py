"""Time the review page: what it adds to real runs, and how it responds with very many images.

IFSCE_DATA=... python -m benchmarks.report [--runs 300 3000] [--page 100000]
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path

import psutil

import ifsce
from ifsce.flows.driver import Driver
from ifsce.flows.steps import reporting
from ifsce.flows.workers.pool import Pool
from ifsce.pipeline.compiled.kernels import compile_all
from ifsce.settings import RunSettings
from ifsce.storage.backends.locations import open_folder
from ifsce.storage.outputs.masks import encode_mask
from ifsce.storage.store.checksums import unseal
from ifsce.storage.store.commits import Store
from tests.browser import chromium, made_up

# In the page: act, and give the milliseconds until the next frame, and until the visible pictures are drawn.
TIMED = """async (act) => {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const start = act ? performance.now() : 0;
  act?.();
  await frame();
  const answered = performance.now() - start;
  while (document.querySelector("[aria-busy=true]")) await new Promise((resolve) => setTimeout(resolve, 10));
  await frame();
  return [answered, performance.now() - start];
}"""
ACTIONS = {
    "sort by VoI": "choose('sort', 'voi')",
    "sort by the largest class": "choose('sort', 'largest')",
    "search": "Object.assign(byId('search'), {value: 'img_77'}).dispatchEvent(new Event('input'))",
    "clear the search": "byId('clear').click()",
    "next page": "byId('pages').lastChild.click()",
    "show borders": "choose('show', 'borders')",
    "open an image": "byId('tiles').querySelector('.tile').click()",
    "classes": "(viewer.dialog.close(), TABS[1].click())",
    "failures": "TABS[2].click()",
}
CHOOSE = "const choose = (id, value) => Object.assign(byId(id), {value}).dispatchEvent(new Event('change'))"


def timed_run(photos, out):
    """The seconds of a run without its report, those of the report, and the images with pictures."""
    seconds = {}

    def clocked(step):
        def timed():
            start = time.monotonic()
            step()
            seconds[step.__name__] = time.monotonic() - start

        return timed

    start = time.monotonic()
    Driver([photos], out, RunSettings(k=4, quiet=True)).execute(clocked)
    total = time.monotonic() - start
    packs = unseal((out / "store.zarr/runs/report.json").read_bytes(), "")["packs"]
    return total - seconds["report"], seconds["report"], sum(len(pack["images"]) for pack in packs)


def runs(photographs, count, folder):
    (folder / "photos").mkdir(parents=True)
    for number, path in enumerate(islice(cycle(photographs), count)):
        # Bytes after the end make each copy new content.
        (folder / f"photos/{number:06}.jpg").write_bytes(path.read_bytes() + str(number).encode())
    time.sleep(2.1)  # a run does not trust the stamps of newer files
    for name in ("first run", "repeat"):
        rest, report, pictured = timed_run(folder / "photos", folder / "out")
        print(f"{count:7} images, {name:10}{rest:7.2f} s, report {report:6.3f} s ", end="")
        print(f"({report / rest:5.1%}), {pictured} with pictures")


def large(photograph, count, folder):
    """Images have no pictures here, which is the slower case: the browser loads each original and mask."""
    folder.mkdir()
    out, result = open_folder(folder / "out"), ifsce.segment(ifsce.read_image(photograph), 4)
    catalog, summary = made_up(count, folder / "photos")
    mask = folder / "mask.png"
    mask.write_bytes(encode_mask(result.labels, result.colors))
    paths = [Path(item.path) for item in catalog.items]
    for home, suffix, target in (folder / "photos", "", photograph), (folder / "out/masks", ".png", mask):
        (home / "all").mkdir(parents=True)
        for name in {path.name for path in paths}:
            (home / "all" / f"{name}{suffix}").symlink_to(target)
        for plot in {path.parent for path in paths}:
            (home / plot).symlink_to("all")
    catalog.save(Store(out))
    reporting._Report.draw_until = lambda *_: None  # there are no checkpoints to draw from
    for name in ("writing the page", "finding it current"):
        start = time.process_time()
        reporting.report_run(out, catalog, summary, Pool(RunSettings(), None, ExitStack()))
        print(f"{count:7} images, {name:26}{time.process_time() - start:6.3f} s of CPU")
    index = folder / "out/report/index.html"
    print(f"{count:7} images, {'the page':26}{index.stat().st_size / 1e6:6.1f} MB")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        time.sleep(3)  # the browser is still starting
        print(f"{'':42}answers   drawn  browser's CPU")
        for name, action in ({"open": ""} | ACTIONS).items():
            start = children_seconds()
            if not action:
                page.goto(index.as_uri())
            answered, drawn = page.evaluate(
                f"() => {{ {CHOOSE}; return ({TIMED})({action and f'() => {action}'}); }}"
            )
            spent = children_seconds() - start
            print(f"{count:7} images, {name:26}{answered / 1000:6.2f} s{drawn / 1000:6.2f} s{spent:6.2f} s")


def children_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="*", default=[36, 300, 3000])
    parser.add_argument("--page", type=int, nargs="*", default=[100_000])
    sizes = parser.parse_args()
    photographs = sorted(Path(os.environ["IFSCE_DATA"]).resolve().glob("bsds500/*/images/*.jpg"))
    compile_all()
    with tempfile.TemporaryDirectory() as scratch:
        for count in sizes.runs:
            runs(photographs, count, Path(scratch, f"run-{count}"))
        for count in sizes.page:
            wide = next(path for path in photographs if ifsce.read_image(path).shape[1] == 481)
            large(wide, count, Path(scratch, f"page-{count}"))


if __name__ == "__main__":
    main()
