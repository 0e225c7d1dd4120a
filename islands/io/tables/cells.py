"""Numbers as people write them."""

import math
import re
from collections.abc import Iterable

MISSING = frozenset(
    {"", "-", "--", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf", "infinity", "\u221e"}
)
_SPACES = " \u00a0\u2009\u202f'\u2019"  # and apostrophes: all of them group thousands


class Style:
    """A decimal mark, with the other mark grouping thousands."""

    def __init__(self, decimal: str, thousands: str) -> None:
        self.decimal = decimal
        grouped = rf"[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+"
        digits = rf"(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
        self.fits = re.compile(rf"[-+\u2212]?(?:{digits})(?:[eEdD][-+\u2212]?[0-9]+)?").fullmatch
        changes = dict.fromkeys(thousands + _SPACES, "") | {decimal: ".", "\u2212": "-", "d": "e", "D": "e"}
        self._plain = str.maketrans(changes)

    def value(self, cell: str) -> float:
        """NaN for a cell that is not a number in this style."""
        return float(cell.translate(self._plain) if self.fits(cell) else "nan")


POINT, COMMA = Style(".", ","), Style(",", ".")


def is_number(cell: str) -> bool:
    return bool(POINT.fits(cell) or COMMA.fits(cell))


def is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_number(cell)


def shown_style(cells: Iterable[str]) -> Style | None:
    """The style of the first cell that can be read in only one way, as 1,25 can and 1,250 cannot."""
    for cell in cells:
        if bool(POINT.fits(cell)) != bool(COMMA.fits(cell)):
            return POINT if POINT.fits(cell) else COMMA
    return None


def read_number(cell: str, style: Style | None, separator: str) -> float:
    """A finite number. The ValueError's message goes after the cell's place."""
    value = (style or POINT).value(cell)
    doubtful = style is None and ("," in cell or ("." in cell and separator == ";"))
    if math.isfinite(value) and not doubtful:
        return value
    if cell.lower() in MISSING:
        raise ValueError(f"is {f'{cell!r}' if cell else 'empty'}; fill in a number, or remove the row")
    if not is_number(cell):
        raise ValueError(f"holds {cell!r:.60}, which is not a number; write a plain number")
    if math.isinf(value):
        raise ValueError(f"holds {cell!r:.60}, which is too large; rescale the column")
    if style is None:
        raise ValueError(
            f"holds {cell!r:.60}, whose mark may be decimal or may group thousands; "
            "save the numbers without grouping, or with another count of decimals"
        )
    raise ValueError(f"holds {cell!r:.60}, but other cells have {style.decimal!r} as their decimal mark; use one mark")
