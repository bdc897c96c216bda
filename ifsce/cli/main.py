"""The `ifsce` command."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

import ifsce
from ifsce.cli import run, status
from ifsce.cli.text import printable

# A command is a module with a docstring, `declare(parser)` and `call(arguments) -> exit status`. It imports
# what does the work inside `call`, so that `--help` is quick.
_COMMANDS = (run, status)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ifsce.UsageError(f"{message}; see `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="ifsce", description=ifsce.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"ifsce {ifsce.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name, about = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        module.declare(command)
        command.set_defaults(call=module.call)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Return 0 if all is well, 1 for failures or damage, 2 for a wrong call, and 130 if interrupted."""
    try:
        arguments = _parser().parse_args(argv)
        return int(arguments.call(arguments))
    except ifsce.UsageError as error:
        return _fail(2, str(error))
    except ifsce.IfsceError as error:
        return _fail(1, str(error))
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        return _fail(1, f"{error.strerror or error}{where}; put that right, and repeat the command.")
    except KeyboardInterrupt:
        return _fail(130, "Interrupted; the same command goes on from here.")


def _fail(exit_status: int, message: str) -> int:
    print(f"ifsce: {printable(message)}", file=sys.stderr)
    return exit_status
