"""Prometheus's series selectors, such as `up{job=~"node|web", env!="test"}`."""

import ast
import re
from collections.abc import Mapping
from typing import NamedTuple

_TEXT = r""""(?:[^"\\\n]|\\[\\"'nt])*"|'(?:[^'\\\n]|\\[\\"'nt])*'|`[^`]*`"""
_SELECTOR = re.compile(r"\s*([A-Za-z_:][\w:.]*)?\s*(?:\{(.*)\})?\s*", re.DOTALL)
_MATCHER = re.compile(rf"\s*([A-Za-z_][\w.]*|{_TEXT})\s*(=~|!~|!=|=)\s*({_TEXT})\s*(?:,\s*|\Z)")
_FORM = 'a selector is written like name{label="text", other=~"regex"}, with each backslash in quotes doubled'


class Matcher(NamedTuple):
    label: str
    pattern: re.Pattern[str]
    wanted: bool

    def accepts(self, labels: Mapping[str, str]) -> bool:
        """A label that is absent is empty."""
        return bool(self.pattern.fullmatch(labels.get(self.label, ""))) == self.wanted


def read_selector(selector: str) -> list[Matcher]:
    """Raises `ValueError`."""
    if not selector.strip() or not (whole := _SELECTOR.fullmatch(selector)):
        raise ValueError(_FORM)
    matchers, rest = [_matcher("__name__", "=", whole[1])] if whole[1] else [], (whole[2] or "").strip()
    while rest:
        if not (found := _MATCHER.match(rest)):
            raise ValueError(_FORM)
        matchers.append(_matcher(_unquoted(found[1]), found[2], _unquoted(found[3])))
        rest = rest[found.end() :]
    return matchers


def _matcher(label: str, operator: str, value: str) -> Matcher:
    if "~" in operator and re.search(r"\[:\^?[a-z]+:\]", value):  # Python would read it as a set of letters.
        raise ValueError("classes such as [:digit:] are not read, so write them like [0-9]")
    try:
        return Matcher(
            label, re.compile(value if "~" in operator else re.escape(value), re.DOTALL), "!" not in operator
        )
    except re.error as failure:
        raise ValueError(f"a regular expression is invalid at its character {(failure.pos or 0) + 1}") from None


def _unquoted(text: str) -> str:
    return str(ast.literal_eval(text)) if text[0] in "\"'" else text.strip("`")
