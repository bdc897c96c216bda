"""When the ticks of `ifsce serve` come, from `--cron` or `--every`."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.server.schemas import schedules as calendars
from tzlocal import get_localzone_name

from ifsce.errors import UsageError
from ifsce.settings.values import number

# Prefect plans at most 100 runs a minute, and 100 days ahead.
_SECONDS = number(1, 100 * 86400)


class Timetable(NamedTuple):
    schedule: CronSchedule | IntervalSchedule
    words: str
    first: datetime | None  # None for at once


def every(given: str) -> Timetable:
    try:
        seconds = _SECONDS(given)
    except ValueError:
        raise UsageError(
            f"--every must be a number of seconds, from 1 to 100 days' worth, not {given!r}."
        ) from None
    schedule = IntervalSchedule(interval=timedelta(seconds=seconds), timezone="UTC")
    return Timetable(schedule, f"every {seconds:,.10g} s", None)


def cron(expression: str) -> Timetable:
    zone = _local_zone()
    try:
        schedule = CronSchedule(cron=expression, timezone=zone)
    except ValueError:
        raise UsageError(
            "--cron must be five fields in quotes (minute, hour, day, month, weekday), "
            f"such as '30 2 * * *', not {expression!r}."
        ) from None
    try:
        (first,) = asyncio.run(calendars.CronSchedule(cron=expression, timezone=zone).get_dates(n=1))
    except ValueError:
        raise UsageError(
            f"--cron {expression!r} names a date that never comes; check its day and month."
        ) from None
    return Timetable(schedule, f"at '{expression}' in the time zone {zone}", first)


def _local_zone() -> str:
    """Prefect needs the zone's name, and would take UTC without one."""
    try:
        name = get_localzone_name() or "UTC"
        now = datetime.now(UTC)
        if now.astimezone(ZoneInfo(name)).utcoffset() == now.astimezone().utcoffset():
            return name
    except KeyError, ValueError:
        pass
    raise UsageError("The local time zone has no name; set TZ to one, such as Europe/Berlin.")


def local(moment: datetime) -> str:
    return f"{datetime.fromtimestamp(moment.timestamp()):%Y-%m-%d %H:%M:%S}"
