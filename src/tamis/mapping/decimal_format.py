"""The common part of Java's DecimalFormat: digits, a fraction, grouping, percentages, and text around them."""

import re
from decimal import Decimal

from tamis.errors import IllegalArgumentError

_PATTERN = re.compile(r"(?P<before>[^#0,.]*)(?P<whole>[#,]*[0,]*)(?:\.(?P<fixed>0*)(?P<free>#*))?(?P<after>[^#0,.]*)")


def format_decimal(number: float, pattern: str) -> str:
    parts = _PATTERN.fullmatch(pattern)
    if parts is None or not (parts["whole"] or parts["fixed"] or parts["free"]) or set(pattern) & set("';¤"):
        raise IllegalArgumentError(f"number format [{pattern}] is not supported; it should look like [#,##0.00]")
    number *= 100 if "%" in pattern else 1000 if "‰" in pattern else 1
    fixed, free = len(parts["fixed"] or ""), len(parts["free"] or "")
    # Java pads the shortest digits, or those of a long, but rounds by the exact ones.
    shortest = Decimal(str(abs(int(number) if 2**53 <= abs(number) < 2**63 else number)))
    is_padded = shortest.is_finite() and -int(shortest.as_tuple().exponent) <= fixed + free
    whole, _, fraction = f"{shortest if is_padded else Decimal(abs(number)):.{fixed + free}f}".partition(".")
    fraction = fraction[:fixed] + fraction[fixed:].rstrip("0")
    whole = whole.lstrip("0").zfill(max(parts["whole"].count("0"), not (fixed or parts["fixed"] == "")))
    if "," in parts["whole"] and (group := len(parts["whole"].rpartition(",")[2])):
        whole = re.sub(rf"(?<=\d)(?=(\d{{{group}}})+$)", ",", whole)
    digits = f"{whole}.{fraction}" if fraction else whole or "0"
    return "-" * (number < 0) + parts["before"] + digits + parts["after"]
