"""`aloof diagnose`."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from aloof.cli.configs import candidates
from aloof.cli.console import printable, progress_bar, refusals, say
from aloof.cli.output import shown, write_document, write_rows
from aloof.cli.session import read_aloud, session
from aloof.diagnostics.diagnosis import diagnose
from aloof.diagnostics.report import Diagnostics
from aloof.diagnostics.sample import copy_fullest
from aloof.files.ranking import holding_all
from aloof.files.replay import Replay
from aloof.model.batch import Labels

_UNKNOWN = "too few distinct rows"


def run(file: str, having: Labels, options: dict[str, Any]) -> None:
    ((_, config, states_window),) = candidates(options, "records")
    with session([file], options) as (source,), refusals(source.name):
        recording = read_aloud(source, config)
        with progress_bar("Replaying") as progress:
            replay = Replay(recording, config if states_window else holding_all(recording, config)).run(progress)
        for note in replay.notes():
            say(note)
        report = diagnose(copy_fullest(replay.pipeline, having))
        if report.entities > 1:
            say(f"This is the largest of {report.entities:,} entities. Choose another with --label.")
        if options["form"] == "json":
            write_document(report)
        else:
            write_rows("table", ["measure", "value"], _measures(report))
            _write_advice(report)


def _measures(report: Diagnostics) -> Iterator[tuple[str, str]]:
    if report.labels:
        yield "entity", ", ".join(f"{name}={value}" for name, value in report.labels.items())
    sample = f", of which {report.sampled:,} were sampled" if 0 < report.sampled < report.members else ""
    yield "rows", f"{report.members:,}{sample}"
    yield "features", f"{report.features:,}"
    yield "duplicates", f"{report.duplicates.share:.1%}" if report.duplicates else _UNKNOWN
    for kind, names in (("constant", report.constant_features), ("irrelevant", report.irrelevant_features)):
        yield f"{kind} features", _UNKNOWN if names is None else f"{len(names):,}: {', '.join(names)}" if names else "0"
    if heaviest := report.heaviest_feature:
        yield "heaviest feature", f"{heaviest.name}, with {heaviest.share:.0%} of the squared distances"
    for metric, contrast in (report.relative_contrast or {}).items():
        yield f"relative contrast, {metric}", _UNKNOWN if contrast is None else shown(contrast)
    yield "intrinsic dimension", f"{report.dimension.intrinsic:.1f}" if report.dimension else _UNKNOWN
    yield "linear dimension", str(report.dimension.linear or "over 128") if report.dimension else _UNKNOWN
    if (clusters := report.clusters) and clusters.count > 1:
        shares = ", ".join(f"{group.share:.0%}" for group in clusters.groups)
        yield "clusters", f"{clusters.count}, with {shares} of the rows"
        yield "cluster separation", shown(clusters.separation)
    else:
        yield "clusters", "1" if clusters else _UNKNOWN


def _write_advice(report: Diagnostics) -> None:
    for advice in report.advice:
        click.echo(f"\n{advice.topic} ({advice.action}): {advice.text}")
        click.echo(textwrap.fill(printable(advice.reason), 100, initial_indent="  ", subsequent_indent="  "))
        if advice.patch:
            click.echo(f"  {json.dumps(advice.patch)}")
    if all(advice.action == "keep" and advice.topic != "data" for advice in report.advice):
        click.echo("\nNothing needs changing.")
