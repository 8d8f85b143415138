"""Mutes, resets, feedback and previews."""

from collections.abc import Collection
from functools import partial
from typing import Any

import msgspec

from aloof.engine.config import Config
from aloof.formats.times import parse_time
from aloof.model import limits
from aloof.model.batch import Labels
from aloof.model.errors import InvalidInput
from aloof.model.replies import Effect, Preview, Replay
from aloof.streams import controls
from aloof.streams.clock import now
from aloof.streams.entries import ForgetEntry, ResetEntry
from aloof.streams.feedback import Feedback, ambiguous
from aloof.streams.incidents import find_incident
from aloof.streams.preview import plan_trial, run_trial
from aloof.streams.spread.calls import Spread, operation
from aloof.streams.spread.reads import matches
from aloof.streams.spread.settings import hand_down, makeup_of_shards


async def mute(spread: Spread, name: str, request: controls.MuteRequest) -> bytes:
    makeup = await makeup_of_shards(spread, await spread.layout(name))
    reply = await spread.streams.control(name, partial(controls.mute, request, makeup))
    await hand_down(spread, name)
    return reply


async def unmute(spread: Spread, name: str, having: Labels, mute_id: str | None) -> bytes:
    reply = await spread.streams.control(name, partial(controls.unmute, having, mute_id))
    await hand_down(spread, name)
    return reply


@operation
async def _on_entities(spread: Spread, log: str, entry: ResetEntry | ForgetEntry) -> bytes:
    return await spread.streams.control(log, partial(controls.on_entities, entry))


async def on_entities(spread: Spread, name: str, entry: ResetEntry | ForgetEntry) -> bytes:
    replies = await spread.where_found(await spread.layout(name), _on_entities, entry)
    parts = [msgspec.json.decode(reply, type=Effect) for reply in replies.values()]
    resolved = [incident for part in parts for incident in part.resolved]
    return msgspec.json.encode(Effect(sum(it.entities for it in parts), sum(it.removed for it in parts), resolved))


@operation
async def _feedback(spread: Spread, log: str, feedback: Feedback) -> bytes:
    return await spread.streams.feedback(log, feedback)


async def give_feedback(spread: Spread, name: str, feedback: Feedback) -> bytes:
    layout, log = await spread.layout(name), name
    if layout.shards > 1 and isinstance(feedback.about, str):
        log = layout.log_of((await find_incident(spread.store, name, feedback.about))[0].labels)
    elif layout.shards > 1:
        found = await matches(spread, layout, feedback.having)
        log = max(found, key=lambda log: (found[log].exact, found[log].entities))
        if not found[log].exact and (entities := sum(it.entities for it in found.values())) > 1:
            raise ambiguous(entities)
    return await spread.call(layout, log, _feedback, feedback)


@operation
async def _preview(spread: Spread, log: str, config: dict[str, Any], having: Labels, with_results: bool) -> Preview:
    trial = await spread.streams.inspect(log, partial(plan_trial, Config.read(config), having, with_results))
    return await run_trial(trial, now(), partial(spread.store.fetch, log), spread.workers)


async def preview(spread: Spread, name: str, patch: object, having: Labels, with_results: bool) -> bytes:
    layout, present = await spread.streams.inspect(name, lambda state: (state.layout, state.pipeline.config))
    proposed = present.patched(patch)
    if layout.shards > 1 and (proposed.group_by, proposed.labels_group) != (present.group_by, present.labels_group):
        raise InvalidInput(
            "A stream with shards cannot preview another grouping.", "Leave this setting out.", field="group_by"
        )
    parts = (await spread.where_found(layout, _preview, proposed.model_dump(), having, with_results)).values()
    replays = _joined([part.present for part in parts]), _joined([part.proposed for part in parts])
    source = max(part.source for part in parts)
    whole = Preview(source, sum(part.points for part in parts), *replays, proposed.model_dump())
    return await spread.workers.run(partial(msgspec.json.encode, whole))


def _joined(parts: Collection[Replay]) -> Replay:
    incidents = [incident for part in parts for incident in part.incidents]
    incidents.sort(key=lambda incident: parse_time(incident.began), reverse=True)
    results = [part.results for part in parts if part.results is not None]
    return Replay(
        outliers=sum(part.outliers for part in parts),
        held_back=sum(part.held_back for part in parts),
        opened=sum(part.opened for part in parts),
        incidents=incidents[: limits.INCIDENT_PAGE],
        results=[point for points in results for point in points] if results else None,
    )
