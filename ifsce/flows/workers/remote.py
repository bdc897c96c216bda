"""The user's own Dask cluster: connecting to it, and making sure that each worker can do our jobs."""

import os
import pickle
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ifsce
from ifsce import dask_tls
from ifsce.errors import UsageError
from ifsce.pipeline.clustering import mcla
from ifsce.storage.store.checksums import digest

if TYPE_CHECKING:
    from distributed import Client

Check = Callable[[], None]  # runs on a worker, and raises UsageError to say what that worker lacks

# These decide the labels or the stored bytes. Dask compares only its own dependencies.
LIBRARIES: tuple[str, ...] = (
    "numpy",
    "numba",
    "scipy",
    "pillow",
    "imagecodecs",
    "simplejpeg",
    "tifffile",
    "zarr",
)
LIBRARIES += ("pymetis",) * (mcla.CUT == "metis")
_WATCH_SECONDS = 1.0
_passed: set[str] = set()


def connect(scheduler: str) -> Client:
    """`scheduler` is an address, or the file that `dask scheduler --scheduler-file` writes."""
    from distributed import Client

    file = Path(scheduler).expanduser()
    is_file = os.path.isfile(file)  # noqa: PTH113  (Path.is_file raises for a name too long)
    if not is_file and not scheduler.rpartition(":")[2].isdigit():
        raise UsageError(f"scheduler must be tcp://HOST:PORT, tls://HOST:PORT or a file, not {scheduler!r}.")
    where: dict[str, Any] = {"scheduler_file": str(file)} if is_file else {"address": scheduler}
    dask_tls.mend()
    try:
        return Client(**where, set_as_default=False, name="ifsce")
    except (OSError, RuntimeError, TypeError, ValueError, KeyError) as error:
        advice = "check the address, and that the scheduler is running"
        if scheduler.startswith("tls"):
            advice += " and Dask's distributed.comm.tls settings name the CA, the certificate and the key"
        cause = str(error).partition("\n")[0].rstrip(".")
        raise UsageError(f"The Dask scheduler at {scheduler} cannot be used ({cause}); {advice}.") from None


@contextmanager
def watched(client: Client, say: Callable[[str], None]) -> Iterator[None]:
    """Meanwhile, say each time that the cluster comes to have no workers.

    In a thread, because a wait for a result that died with the last worker ends only if another joins.
    """
    over = threading.Event()

    def watch() -> None:
        had_workers = True
        with suppress(Exception):  # the pool explains a scheduler that has gone
            while not over.is_set():
                has_workers = bool(client.nthreads())
                if had_workers and not has_workers and not over.is_set():
                    say("The Dask cluster has no workers; waiting for one to join.")
                had_workers = has_workers
                over.wait(_WATCH_SECONDS)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()


@cache
def release() -> dict[str, str]:
    """What must be the same on every worker. Two checkouts can differ under one version number."""
    sources = sorted(
        (file for kind in ("py", "json") for file in Path(ifsce.__file__).parent.rglob(f"*.{kind}")),
        key=Path.as_posix,
    )
    build = digest(*(path.read_text("utf-8").encode() for path in sources))[:8]
    libraries = {name: ".".join(version(name).split(".")[:2]) for name in LIBRARIES}
    return {"ifsce": f"{ifsce.__version__}+{build}", "pymetis": "absent"} | libraries


@dataclass(frozen=True)
class Admission:
    """What a worker must pass before its first job. Workers can join at any time, so every job brings it."""

    token: str  # names this admission, so that a worker takes it once
    release: dict[str, str]
    check: Check | None

    def __call__(self, job: Callable[[], Any] = lambda: None) -> Any:
        if self.token not in _passed:
            try:
                self._compare_releases()
                if self.check:
                    self.check()
            except UsageError as error:
                raise UsageError(f"The worker on {socket.gethostname()} {error}") from None
            _passed.add(self.token)
        return job()

    def _compare_releases(self) -> None:
        for name, wanted in self.release.items():
            if (found := release().get(name)) != wanted:
                raise UsageError(
                    f"has {name} {found}, but this machine has {wanted}; "
                    "install the same on both, and restart the workers."
                )


def envelope(job: Callable[[], Any]) -> Callable[[], Any]:
    """The job as a task that Dask neither searches nor opens, so that the scheduler needs no ifsce.

    It raises ImportError on a worker that lacks this release.
    """
    payload = pickle.dumps(job)

    def opened() -> Any:  # local, so that it is pickled by value
        try:
            received = pickle.loads(payload)
        except (ImportError, AttributeError) as error:
            raise ImportError(f"The worker on {socket.gethostname()} cannot load the job ({error})") from None
        return received()

    return opened
