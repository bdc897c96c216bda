"""Serve the review page, to see every image at full size, paint examples, and edit the classes."""

import argparse
import sys
from contextlib import suppress

from ifsce.errors import UsageError


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the run's output folder")
    parser.add_argument(
        "--port", type=int, metavar="N", help="the port on 127.0.0.1 (default: 8765, or else a free one)"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def call(arguments: argparse.Namespace) -> int:
    import os
    import threading
    import webbrowser

    from ifsce.review.server import listening

    if not 0 <= (arguments.port or 0) < 2**16:
        raise UsageError(f"port must be from 0 to 65535, not {arguments.port}.")
    with listening(arguments.out, arguments.port) as served, suppress(KeyboardInterrupt):
        print(f"The review page is at {served.address}", "Press Ctrl+C to stop.", sep="\n", flush=True)
        # With no screen, `webbrowser` would start a text browser in this very terminal.
        has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
        if has_screen and sys.stdout.isatty() and not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=[served.address], daemon=True).start()
        served.serve()
    return 0
