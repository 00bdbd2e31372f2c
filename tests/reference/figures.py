"""Figures as prose quotes them, such as 0.531, 50,000 and 3e4."""

import decimal
import re

# Digits that end a name, as in UCB1, are not a figure.
NUMBER = re.compile(r"(?<![\w.])-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?:e[-+]?\d+)?")


def rounds_to(value, figure):
    """Whether the value is within half a unit of the figure's last digit."""
    quoted = decimal.Decimal(figure.replace(",", ""))
    return abs(value - float(quoted)) <= 0.500001 * 10.0 ** quoted.as_tuple().exponent
