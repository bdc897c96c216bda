"""Whether a worker on another machine sees the same files as the driver.

Without this check, a worker that lacks a mount would fail sound images, or write a store that nobody reads.
"""

import secrets
from collections.abc import Mapping

from ifsce.errors import UsageError
from ifsce.storage.backends.folders import Folder
from ifsce.storage.store.heartbeat import Claim

_ADVICE = "every worker needs it at that same location."


def check_reach(claim: Claim, examples: Mapping[str, tuple[Folder, list[str]]]) -> None:
    """`examples` has, by role, each folder of inputs and a few files in it. One of them must be there."""
    for role, (folder, paths) in examples.items():
        try:
            found = any(folder.entry(path) or folder.is_folder(path) for path in paths)
        except OSError as error:
            raise UsageError(f"cannot read the {role} in {folder.location} ({error}); {_ADVICE}") from None
        if paths and not found:
            raise UsageError(f"does not see the {role} in {folder.location}; {_ADVICE}")
    store, probe = claim.folder, f"runs/probe-{secrets.token_hex(8)}"
    try:
        if not claim.holds():
            raise UsageError(f"does not see this run's store, {store.location}; {_ADVICE}")
        store.replace(probe, b"", durable=False)
        store.remove([probe])
    except OSError as error:
        raise UsageError(f"cannot write to {store.location} ({error}); {_ADVICE}") from None
