"""As `kill_at_every_write`, for a run that changes the zones and adds objects. Its argument is a folder."""

import itertools
import os
import shutil
import sys
from pathlib import Path

import ifsce
from tests.flows import kill_at_every_write as killing
from tests.scenes import collection, computed, published


def run(photos, out, zones="grid:2x2", objects=2):
    ifsce.run(photos, out, k=3, zones=zones, objects=objects, workers=0, quiet=True)


def main(scratch):
    os.fsync, killing.run = lambda descriptor: None, run
    photos, out, before = collection(scratch / "photos", 2), scratch / "out", scratch / "before"
    run(photos, before, "grid:1x2", None)
    run(photos, scratch / "undisturbed")
    old, expected = published(before), published(scratch / "undisturbed")
    for write in itertools.count():
        shutil.copytree(before, out)
        if not killing.killed_at(write, photos, out):
            break
        assert all(
            data in (old.get(name), expected[name])
            for name, data in published(out).items()
            if name in expected
        )
        run(photos, out)
        assert published(out) == expected, f"other results after write {write}"
        assert not any(count for stage, count in computed(out).items() if stage != "measures")
        assert old["zones.csv"] in {path.read_bytes() for path in out.glob("replaced/zones.*")}
        assert all("-run-" in path.name for path in out.glob("replaced/*.csv")), "ours was taken for an edit"
        shutil.rmtree(out)
    return write


if __name__ == "__main__":
    print(main(Path(sys.argv[1])))
