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


def in_metres(down: object, across: object, *units: object) -> tuple[float, float] | None:
    """A pixel's size, from one unit or one for each side; None if the file gives no true one.

    Inches are a printer's unit, and never count.
    """
    try:
        size = float(str(down)) * _metres(units[0]), float(str(across)) * _metres(units[-1])
    except KeyError, ValueError:
        return None
    return size if all(isfinite(side) and side > 0 for side in size) else None


def _metres(unit: object) -> float:
    name = str(unit).strip().lower().replace("metre", "meter")
    return _METRES[name.removesuffix("s") if len(name) > 3 else name]
