"""One module per command, named after it.

Each has a one-line docstring, `declare(parser)` and `call(arguments) -> exit status`. It imports what does
the work inside `call`, so that `--help` is quick.
"""
