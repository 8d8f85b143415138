"""From options to the configs that they ask for."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import click

from aloof.cli.console import in_option_words, printable
from aloof.cli.options import COMPARED, FLAGS, LISTS, SINGLE
from aloof.engine.config import Config
from aloof.engine.detectors import DETECTORS
from aloof.formats.json_bodies import parse_json
from aloof.formats.read import looks_like_json
from aloof.model.errors import AloofError


class Candidate(NamedTuple):
    title: str
    config: Config
    states_window: bool


def candidates(options: dict[str, Any], kind: str, excluded: str | None = None) -> list[Candidate]:
    """One for each combination of the values given. `kind` is the default, and `excluded` is never a feature."""
    fixed = {name: _values(options[name]) for name in LISTS if options[name]}
    fixed |= {name: options[name] for name in SINGLE if options[name] is not None}
    varied = {name: values for name in COMPARED if (values := _values(options[name]))}
    for name in varied.get("detector", ()):
        if name not in DETECTORS:
            raise click.BadParameter(f"{name!r} is not one of {', '.join(DETECTORS)}.", param_hint="--detector")
    found: dict[str, Candidate] = {}
    unused = set(varied)
    texts = _values(options["config"])
    for text in texts or ["{}"]:
        base, states_window = _read(text, kind)
        for flags in _combinations(varied, base):
            unused -= flags.keys()
            config = _patched(base, fixed | flags)
            if excluded:
                config = _patched(config, {"exclude": [*config.features.exclude, excluded]})
            words = [config.detector.name, *(f"{name}={value}" for name, value in flags.items() if name != "detector")]
            title = " ".join([*words, text] if len(texts) > 1 else words)
            found[title] = Candidate(title, config, states_window or "window" in flags)
    if unused:
        raise click.UsageError(f"--{min(unused)} needs a detector that has this setting, such as --detector knn.")
    return list(found.values())


def _values(given: Any) -> list[Any]:
    """An option's values, whether it may be repeated, takes a list, or neither."""
    if isinstance(given, tuple | list):
        return [value for part in given for value in _values(part)]
    return [] if given is None else [given]


def _read(text: str, kind: str) -> tuple[Config, bool]:
    """Also says whether it states the size of the window."""
    try:
        settings = parse_json(text if looks_like_json(text) else Path(text).read_text("utf-8-sig"))
        config = Config.read({"kind": kind, **settings} if isinstance(settings, dict) else settings)
    except AloofError as error:
        raise click.BadParameter(printable(_fault(error)), param_hint="--config") from None
    except (OSError, UnicodeError):
        problem = f"{text!r} is neither a JSON object nor a readable file of UTF-8 text."
        raise click.BadParameter(problem, param_hint="--config") from None
    return config, "size" in config.window.model_fields_set


def _fault(error: AloofError) -> str:
    return f"{error.field}: {error.cause}" if error.field else error.cause


def _combinations(varied: dict[str, list[Any]], base: Config) -> Iterator[dict[str, Any]]:
    """Each without the flags that mean nothing to its detector."""
    for values in product(*varied.values()):
        flags = dict(zip(varied, values, strict=True))
        known = DETECTORS[flags.get("detector", base.detector.name)].model_fields
        yield {name: value for name, value in flags.items() if name in known or name not in ("k", "metric")}


def _patched(config: Config, flags: dict[str, Any]) -> Config:
    patch: dict[str, Any] = {}
    for name, value in flags.items():
        section, _, key = FLAGS[name].setting.rpartition(".")
        (patch.setdefault(section, {}) if section else patch)[key] = value
    try:
        return config.patched(patch)
    except AloofError as error:
        raise click.UsageError(in_option_words(_fault(error))) from None
