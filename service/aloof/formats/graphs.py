"""A cell that holds a small graph, as text or as a JSON list."""

from functools import lru_cache

from aloof.formats.cells import excerpt, flat, is_blank, label_text
from aloof.model import limits
from aloof.model.errors import InvalidInput, TooLarge
from aloof.model.graph_text import HOW_TO_WRITE, Edge, edges_in, text_of

_SMALLER = "Leave out some edges, shorten the names, or split the graph."


def graph_text(cell: object) -> str | None:
    """One spelling for a graph, whichever form it came in. None if it has no edge."""
    if is_blank(cell):
        return None
    if isinstance(cell, str):
        return _respelt(str(flat(cell)))
    if not isinstance(cell, list):
        raise InvalidInput(f"A graph is text or a list of edges, and this is {excerpt(cell)}.", HOW_TO_WRITE)
    return _within_limits([edge for item in cell for edge in _edges_of(item)])


@lru_cache(maxsize=1024)
def _respelt(text: str) -> str | None:
    return _within_limits(edges_in(text))


def _edges_of(item: object) -> list[Edge]:
    if isinstance(item, str) and ">" in item:
        return edges_in(str(flat(item)))
    names = [item.get(name) for name in Edge._fields] if isinstance(item, dict) else item
    if isinstance(names, list) and len(names) in (2, 3) and not any(isinstance(name, list | dict) for name in names):
        edge = Edge(*(label_text(name) or "" for name in names))
        if edge.source and edge.target:
            return [edge]
    raise InvalidInput(
        f"An edge has a source, a target and perhaps a label, and this is {excerpt(item)}.", HOW_TO_WRITE
    )


def _within_limits(edges: list[Edge]) -> str | None:
    if (distinct := len(set(edges))) > limits.GRAPH_EDGES:
        raise TooLarge(
            f"A graph has at most {limits.GRAPH_EDGES} different edges, and this has {distinct:,}.", _SMALLER
        )
    if len(text := text_of(edges)) > limits.TEXT_LENGTH:
        raise TooLarge(f"As text, the graph is over {limits.TEXT_LENGTH:,} characters long.", _SMALLER)
    return text or None
