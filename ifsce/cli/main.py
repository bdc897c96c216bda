"""The `ifsce` command."""

import argparse
import difflib
import gc
import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import ifsce
from ifsce.cli import commands
from ifsce.cli.text import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ifsce.UsageError(f"{message}; see `{self.prog} --help`.")

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """A command refuses what it does not know. argparse leaves that to `ifsce`, which has no flags."""
        arguments, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self._refuse(unknown[0])
        return arguments, unknown

    def _refuse(self, word: str) -> NoReturn:
        if not word.startswith("-"):
            self.error(f"{word!r} has no place here")
        flag, flags = word.partition("=")[0], re.findall(r"(?<= )--?[a-z][a-z-]*", self.format_help())
        if close := difflib.get_close_matches(flag, flags, n=1):
            raise ifsce.UsageError(f"There is no flag {flag}; did you mean {close[0]}?")
        self.error(f"There is no flag {flag}")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ifsce", description=ifsce.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"ifsce {ifsce.__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    names = [found.name for found in pkgutil.iter_modules(commands.__path__)]
    for name in sorted(names, key=lambda name: name != "run"):
        module = import_module(f"{commands.__name__}.{name}")
        command = choices.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.declare(command)
        command.set_defaults(call=module.call)
    return parser


def _with_negatives_joined(words: Sequence[str]) -> list[str]:
    """argparse would take the value in `--range -10,3000` for a flag."""
    joined: list[str] = []
    for word in words:
        is_value = joined[-1:] == ["--range"] and re.match(r"-[\d.]", word)
        joined.append(f"{joined.pop()}={word}" if is_value else word)
    return joined


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 if all is well, 1 for failures or damage, 2 for a wrong call, and 130 if interrupted."""
    try:
        arguments = _parser().parse_args(_with_negatives_joined(sys.argv[1:] if argv is None else argv))
        return int(arguments.call(arguments))
    except ifsce.UsageError as error:
        return _fail(2, str(error))
    except ifsce.IfsceError as error:
        return _fail(1, str(error))
    except BrokenPipeError:  # such as `| head`; the work is done
        return 1
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        return _fail(1, f"{error.strerror or error}{where}; put that right, and repeat the command.")
    except KeyboardInterrupt:
        return _fail(130, "Interrupted; the same command goes on from here.")


def console() -> NoReturn:
    """The process. Python's last garbage collections would walk every library's objects, for 0.2 s."""
    status = main()
    gc.freeze()
    sys.exit(status)


def _fail(exit_status: int, message: str) -> int:
    print(f"ifsce: {printable(message)}", file=sys.stderr)
    return exit_status
