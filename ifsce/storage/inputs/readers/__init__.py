"""One module per file format, named after its suffix; `oib_oif.py` would take two.

A module has a `NAME` for messages, the `SIGNATURE` that such a file starts with, as a pattern of bytes, and a
`Source` called `Reader`. It imports its library inside that, so that a file is recognised without it. The
extra that installs the library has the module's name.
"""
