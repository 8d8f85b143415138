"""A small graph as text: `web>api, api>db#1[select], api>db#2`. A backslash makes the next character plain."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from aloof.model.errors import InvalidInput

HOW_TO_WRITE = 'Write "web>api, api>db[select]", or in JSON [["web", "api"], ["api", "db", "select"]].'

_NAME = r"((?:[^\\,>\[\]]|\\.)*+)"
_EDGE = re.compile(rf"{_NAME}>{_NAME}(?:\[{_NAME}\]\s*+)?(?:,|\Z)", re.DOTALL)
_SPECIAL = re.compile(r"[\\,>\[\]]|-\Z")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_SHAFT = re.compile(r"(?<!\\)-\Z")
_NUMBERED = re.compile(r"(?<=.)#[0-9]+\Z")


class Edge(NamedTuple):
    source: str
    target: str
    label: str = ""

    def __str__(self) -> str:
        source, target, label = (_SPECIAL.sub(r"\\\g<0>", name) for name in self)
        return f"{source}>{target}[{label}]" if label else f"{source}>{target}"

    def unnumbered(self) -> "Edge":
        """With the labels of its vertices: `db#1` and `db#2` are both `db`."""
        return Edge(_NUMBERED.sub("", self.source), _NUMBERED.sub("", self.target), self.label)


def text_of(edges: Iterable[Edge]) -> str:
    """The same, whatever their order and however often each is listed."""
    return ", ".join(map(str, sorted(set(edges))))


def edges_in(text: str) -> list[Edge]:
    edges: list[Edge] = []
    at = 0
    while at < len(text):
        found = _EDGE.match(text, at)
        names = [_SHAFT.sub("", found[1]), found[2], found[3] or ""] if found else ["", ""]
        edge = Edge(*(_ESCAPED.sub(r"\1", name).strip() for name in names))
        if not (found and edge.source and edge.target):
            cause = f"The graph has no edge of the form source>target at {text[at:].strip()[:40]!r}."
            raise InvalidInput(cause, HOW_TO_WRITE)
        edges.append(edge)
        at = found.end()
    return edges
