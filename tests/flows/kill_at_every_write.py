"""Kill a run at its first write, then its second, and so on, and resume it each time.

It is a program of its own because it forks, which spares each run the imports, and which pytest's threads
would make unsafe. Arguments: a scratch folder, and "fresh" or "changed". It prints the number of kills.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import ifsce
from tests.scenes import collection, committed, computed, published, save, scene

CHANGES = {"os.rename", "os.link", "os.remove", "os.rmdir"}


def run(photos, out, k=3):
    ifsce.run(photos, out, k=k, method="ifsce-paper", workers=0, batch_size=2, quiet=True)


def has_folder(path):
    return not isinstance(path, int) and Path(path).parent.is_dir()


def killed_at(write, photos, out):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return status != 0
    writes = itertools.count()

    def watch(event, arguments):
        opens = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR) and has_folder(arguments[0])
        if (opens or event in CHANGES) and next(writes) == write:
            if opens:  # die between opening the file and filling it
                os.write(os.open(arguments[0], arguments[2]), b"half")
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    run(photos, out)
    os._exit(0)


def main(scratch, start):
    os.fsync = lambda descriptor: None  # SIGKILL cannot tell the difference, and it is most of the time
    photos, out, before = collection(scratch / "photos", 3), scratch / "out", scratch / "before"
    before.mkdir()
    if start == "changed":
        run(photos, before, k=2)
        (photos / "001.png").unlink()
        save(photos / "002.png", scene(7))
    old = published(before)
    run(photos, scratch / "undisturbed")
    expected, wanted = published(scratch / "undisturbed"), committed(scratch / "undisturbed")
    prefixes = {path.name for path in scratch.glob("undisturbed/store.zarr/*/*/")}
    for write in itertools.count():
        shutil.copytree(before, out)
        if not killed_at(write, photos, out):
            break
        left = {name: data for name, data in published(out).items() if not name.endswith("-partial")}
        assert left.items() <= old.items() or left.items() <= expected.items(), f"a mix at write {write}"
        kept = committed(out, prefixes)
        run(photos, out)
        assert published(out) == expected, f"other results after write {write}"
        assert computed(out) == {stage: len(wanted[stage] - kept.get(stage, set())) for stage in wanted}
        aside = {path.read_bytes() for path in out.glob("replaced/*.csv")}
        assert aside == {data for name, data in old.items() if name.endswith(".csv")}
        assert not (out / "replaced/masks").exists()
        assert all("store.zarr" in path.parts for path in out.rglob("*-partial"))
        assert all(result.members and result.nystrom for result in ifsce.open_run(out).values())
        shutil.rmtree(out)
    return write


if __name__ == "__main__":
    print(main(Path(sys.argv[1]), sys.argv[2]))
