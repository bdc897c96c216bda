"""Units of length, as microscope files spell them."""

from math import isfinite

_SPELLINGS = {
    1e-12: "pm picometer",
    1e-10: "å angstrom",
    1e-9: "nm nanometer",
    1e-6: r"um µm μm \u00b5m micron micrometer",
    1e-3: "mm millimeter",
    1e-2: "cm centimeter",
    1.0: "m meter",
    1e3: "km kilometer",
}
_METRES = {name: size for size, names in _SPELLINGS.items() for name in names.split()}


def in_metres(down: object, across: object, unit: object) -> tuple[float, float] | None:
    """A pixel's size, or None if the file gives no true one. Inches are a printer's unit, and never count."""
    name = str(unit).strip().lower().replace("metre", "meter")
    try:
        factor = _METRES.get(name) or _METRES[name.removesuffix("s") if len(name) > 2 else name]
        size = float(str(down)) * factor, float(str(across)) * factor
    except (KeyError, ValueError):
        return None
    return size if all(isfinite(side) and side > 0 for side in size) else None
