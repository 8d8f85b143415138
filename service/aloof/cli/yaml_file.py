"""Reads YAML strictly. Any text in the file may be a secret, so no error quotes a value."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click
import yaml

from aloof.cli.console import printable
from aloof.model import limits

KeyPath = tuple[str | int, ...]

_MOST_VALUES = 100_000
# YAML 1.2. The library's own 1.1 reads `no` as false, `010` as 8 and `1e3` as text.
_WORDS = {
    spelling: value
    for word, value in {"": None, "~": None, "null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_WHOLE = re.compile(r"[-+]?[0-9]{1,30}")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_][A-Za-z0-9_]*)\})?")
_LIKE_A_SETTING = re.compile(r"[A-Za-z]{1,16}([_.-][a-z]{1,12}){0,3}")


class YamlFile:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._lines: dict[KeyPath, int] = {}
        try:
            root = yaml.compose(file.read_text("utf-8-sig"), yaml.BaseLoader)
            self.content = root and self._value(root, ())
        except OSError as failure:
            self.refuse((), f"{failure.strerror}.", "Name a file that can be read.")
        except (UnicodeError, yaml.reader.ReaderError):
            self.refuse((), "This is not plain text.", "Save the file as UTF-8, without control characters.")
        except yaml.MarkedYAMLError as failure:
            self._lines = {(): failure.problem_mark.line + 1} if failure.problem_mark else {}
            remedy = "Indent with spaces, and put quotes around text that has a colon or starts with a sign."
            self.refuse((), "This is not one valid YAML document.", remedy)
        except RecursionError:
            self._refuse_nesting()

    def refuse(self, path: Sequence[str | int], cause: str, remedy: str, *, strange_key: bool = False) -> NoReturn:
        """A `strange_key` at the path's end may be a value that lost its colon, so it is shown only if it is a word."""
        known: KeyPath = ()
        for part in path:  # Pydantic adds parts of its own, such as the member of a union.
            known += (part,) if (*known, part) in self._lines else ()
        place = f", line {self._lines[known]}" if known in self._lines else ""
        if strange_key and known and not _LIKE_A_SETTING.fullmatch(str(known[-1])):
            known = known[:-1]
        keys = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in known).removeprefix(".")
        message = f"{self._file}{place}: {keys + ': ' if keys else ''}{cause} {remedy}"
        raise click.ClickException(printable(message)) from None

    def _refuse_nesting(self) -> NoReturn:
        cause = f"The file is nested too deeply: more than {limits.NESTING} levels."
        self.refuse((), cause, "Flatten it, or look for an alias that contains itself.")

    def _value(self, node: yaml.Node, path: KeyPath) -> object:
        if len(self._lines) > _MOST_VALUES:
            self.refuse((), f"The file has more than {_MOST_VALUES:,} values.", "Use fewer aliases.")
        if len(path) >= limits.NESTING and isinstance(node, yaml.CollectionNode):
            self._refuse_nesting()
        self._lines.setdefault(path, node.start_mark.line + 1)
        if node.tag.removeprefix("tag:yaml.org,2002:") not in ("str", "seq", "map"):
            self.refuse(path, "YAML tags are not read.", "Put quotes around text that starts with !.")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*path, at)) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path)
        if isinstance(node, yaml.ScalarNode) and node.style is None:
            if node.value in _WORDS:
                return _WORDS[node.value]
            if _DECIMAL.fullmatch(node.value):
                return int(node.value) if _WHOLE.fullmatch(node.value) else float(node.value)
        return _VARIABLE.sub(lambda found: self._variable(found, path), node.value)

    def _mapping(self, node: yaml.MappingNode, path: KeyPath) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.refuse(path, "A key has to be text.", "Put quotes around it.")
            inner = (*path, key.value)
            self._lines[inner] = key.start_mark.line + 1
            if key.value in mapping:
                self.refuse(inner, "This key is repeated.", "Keep one of the two.", strange_key=True)
            mapping[key.value] = self._value(value, inner)
        return mapping

    def _variable(self, found: re.Match[str], path: KeyPath) -> str:
        if found[0] == "$${":
            return "${"
        if not found[1]:
            self.refuse(path, "A variable is written ${NAME}.", "For the characters themselves, write $${.")
        if not (value := os.environ.get(found[1])):
            self.refuse(path, f"The environment variable {found[1]} is not set, or is empty.", "Set it.")
        return value
