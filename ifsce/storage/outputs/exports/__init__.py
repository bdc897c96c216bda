"""One module per export format, named after it, with `write(collection, location) -> advice`.

The advice is what the user does next, as lines to print. A module sets `LINKS_IMAGES` if it uses the
collection's `image_url`, and `ZIPS` if it can write an archive.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

# They are listed and not imported, so that `--help` loads no NumPy.
FORMATS = tuple(
    module.name.replace("_", "-")
    for module in pkgutil.iter_modules(__path__)
    if not module.name.startswith("_")
)


def module_of(format: str) -> ModuleType:
    return import_module(f"{__name__}.{format.replace('-', '_')}")


def formats_with(ability: str) -> list[str]:
    return [format for format in FORMATS if getattr(module_of(format), ability, False)]
