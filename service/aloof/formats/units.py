"""Units, where people write them: after a number, or in a row under the header."""

import re

_CURRENCY = "[$€£¥₹]"
_PREFIXED = r"[numckgtµμ]?(?:s|m|g|l|a|v|w|wh|va|j|n|k|hz|pa|bar|ohm|mol|b|ib|bit|bps|Ω)[23²³]?"
_WORD = (
    r"(?:milli|micro)?sec(?:ond)?s?|min(?:ute)?s?|h|hrs?|hours?|d|days?|bytes?|bits?|percent|pct|deg(?:rees?)? ?[cf]?"
    r"|celsius|volts?|watts?|amps?|rpm|ppm|psi|hpa|dbm?|mph|rps|qps|iops|ops|req|count|units?|usd|eur|gbp|chf"
)
_ONE = rf"(?:%(?: ?rh)?|‰|° ?[cf]?|{_CURRENCY}|{_WORD}|{_PREFIXED})"
_UNIT = rf"{_ONE}(?:/{_ONE})?"
_NUMBER = r"[+-]?[0-9][0-9.,' ]*"
_TIME_FORMAT = r"utc|gmt|iso ?8601|(?=.*(?:yy|hh))[ymdhst:./ -]+"
_HEADING = re.compile(rf"\[.*\]|\(.*\)|{_UNIT}|1/{_ONE}|[cf]|{_TIME_FORMAT}", re.IGNORECASE)
# One letter straight after a whole number is as likely a name: the rack 4b, the network 5g, the average over 5m.
_QUANTITY = re.compile(
    rf"(?![0-9]+[a-z]$)(?:{_NUMBER}\s?{_UNIT}|-?(?:{_CURRENCY}|[<>~≈≤≥'])\s?{_NUMBER})", re.IGNORECASE
)
_LONGEST = 40


def spells_unit(text: str) -> bool:
    return len(text) <= _LONGEST and _HEADING.fullmatch(text) is not None


def spells_quantity(text: str) -> bool:
    """Such as 93%, 12 ms, $5 or <0.1."""
    return len(text) <= _LONGEST and _QUANTITY.fullmatch(text) is not None
