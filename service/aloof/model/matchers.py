"""Prometheus's series selectors, such as `up{job=~"node|web", env!="test"}`."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

import re2

_TEXT = r""""(?:[^"\\\n\r\0]|\\[\\"'nt])*"|'(?:[^'\\\n\r\0]|\\[\\"'nt])*'|`[^`]*`"""
_SELECTOR = re.compile(r"\s*+([A-Za-z_:][\w:.]*)?\s*+(?:\{(.*)\})?\s*", re.DOTALL)
_MATCHER = re.compile(rf"\s*([A-Za-z_][\w.]*|{_TEXT})\s*(=~|!~|!=|=)\s*({_TEXT})\s*(?:,\s*|\Z)")
_FORM = 'a selector is written like name{label="text", other=~"regex"}, with each backslash in quotes doubled'

# RE2 is what Prometheus has. It takes linear time, where Python's own could spend hours on one sender's label.
_OPTIONS = re2.Options()
_OPTIONS.dot_nl = _OPTIONS.never_capture = True
_OPTIONS.log_errors = False


class Matcher(NamedTuple):
    label: str
    matches: Callable[[str], object]
    wanted: bool

    def accepts(self, labels: Mapping[str, str]) -> bool:
        """A label that is absent is empty."""
        return bool(self.matches(labels.get(self.label, ""))) == self.wanted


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
    try:
        matches = re2.compile(value, _OPTIONS).fullmatch if "~" in operator else value.__eq__
    except re2.error as failure:
        fault = failure.args[0].decode(errors="replace").partition(":")[0]  # The rest quotes the value.
        raise ValueError(f"a regular expression is invalid: {fault}") from None
    return Matcher(label, matches, "!" not in operator)


def _unquoted(text: str) -> str:
    return str(ast.literal_eval(text)) if text[0] in "\"'" else text.strip("`")
