"""Flags, made from the declarations of the settings."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from ifsce.settings import RunSettings
from ifsce.settings.declaration import flag_of

# A later flag replaces an earlier one, but whoever repeats one of these means both values.
_ONCE = ("ignore_color", "ignore_label", "mask", "truth", "zones", "objects", "channels", "examples")
# No value says "none" for these, so `--no-NAME` takes back what a config file sets.
_REMOVABLE = [
    each.name
    for each in fields(RunSettings)
    if each.default is None and "auto" not in each.metadata["form"] and each.name != "classes"
]


class _Once(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, flag: Any = None
    ) -> None:
        if getattr(namespace, self.dest, None) not in (None, value):
            parser.error(f"{flag} takes one value, and can be given only once")
        setattr(namespace, self.dest, value)


def declare_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a file, folder, glob or text file of paths"
    )


def declare_settings(
    parser: argparse.ArgumentParser, wanted: Callable[[str], bool] = lambda name: True
) -> None:
    usual, advanced = parser.add_argument_group("settings"), parser.add_argument_group("advanced settings")
    for setting in (setting for setting in fields(RunSettings) if wanted(setting.name)):
        form, summary = setting.metadata["form"], setting.metadata["summary"]
        if form and setting.default is not None:
            values = setting.default if isinstance(setting.default, tuple) else [setting.default]
            shown = (f"{value:g}" if isinstance(value, float) else str(value) for value in values)
            summary += f" (default: {','.join(shown)})"
        flag = flag_of(setting.name)
        kind: dict[str, Any] = {"metavar": form} if form else {"action": argparse.BooleanOptionalAction}
        if setting.name in _ONCE:
            kind["action"] = _Once
        group = advanced if setting.metadata["advanced"] else usual
        group.add_argument(flag, default=argparse.SUPPRESS, help=summary, **kind)
    if wanted("config"):
        usual.add_argument("--config", metavar="FILE", help="a TOML file of settings; flags override it")
        removals = parser.add_argument_group("to do without a setting of the config file")
        for name in _REMOVABLE:
            flag = f"--no-{name.replace('_', '-')}"
            removals.add_argument(
                flag, dest=name, action="store_const", const=None, default=argparse.SUPPRESS
            )


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """Only those that the user typed."""
    names = {setting.name for setting in fields(RunSettings)} | {"config"}
    return {name: value for name, value in vars(arguments).items() if name in names}
