"""Segment images on a schedule. Each tick takes in the new and changed files."""

import argparse
import signal

from ifsce.cli.options import declare_inputs, declare_settings, given_settings
from ifsce.cli.text import printable


def declare(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... --out OUT (--cron EXPR | --every SECONDS) [settings]"
    declare_inputs(parser)
    parser.add_argument("--out", required=True, help="the folder for masks, tables and checkpoints")
    when = parser.add_mutually_exclusive_group(required=True)
    when.add_argument("--cron", metavar="EXPR", help="when to run, in local time, such as '30 2 * * *'")
    when.add_argument("--every", metavar="SECONDS", help="run now, and then at this interval")
    declare_settings(parser)


def call(arguments: argparse.Namespace) -> int:
    from ifsce.flows.recording.tracking import silence_telemetry

    silence_telemetry()
    from ifsce.flows.recording import serving, timetable

    when = timetable.every(arguments.every) if arguments.cron is None else timetable.cron(arguments.cron)
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        serving.serve(arguments.inputs, arguments.out, given_settings(arguments), when, _say)
    except BaseException:  # pydantic, for one, wraps an interrupt in an error of its own
        if not received:
            raise
        if received[0] == signal.SIGINT:
            raise KeyboardInterrupt from None
        return 0  # a service manager has asked for the end, and takes any other status for a fault
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _say(line: str) -> None:
    print(printable(line), flush=True)
