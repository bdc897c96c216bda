"""A process that compiles kernels into the cache for its parent. Its arguments are `module:kernel`."""

import gc
import pkgutil
import sys
from contextlib import suppress

from ifsce.processes.lifeline import Lifeline

if __name__ == "__main__":
    Lifeline()
    gc.disable()
    with suppress(Exception):  # the parent compiles what is left, and meets the fault itself
        for name in sys.argv[1:]:
            pkgutil.resolve_name(name).offer()
