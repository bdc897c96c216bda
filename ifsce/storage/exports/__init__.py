"""One module per export format, named after it, with `write(collection, location) -> advice`.

The advice is what the user does next, as lines to print.
"""

import pkgutil

# They are listed and not imported, so that `--help` loads no NumPy.
FORMATS = tuple(
    module.name.replace("_", "-")
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith("_")
)
