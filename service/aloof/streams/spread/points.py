"""Points that are posted for a verdict."""

from functools import partial

import msgspec
from msgspec.structs import replace

from aloof.formats.batches import to_batch
from aloof.formats.table import Table
from aloof.model.batch import Batch
from aloof.model.errors import InvalidInput
from aloof.model.replies import Backfilled, StreamInfo
from aloof.store.base import Claim
from aloof.store.batching import together
from aloof.streams.clock import now
from aloof.streams.service import HasShards, Routed
from aloof.streams.shards import Layout
from aloof.streams.spread.calls import Spread, operation
from aloof.streams.spread.settings import makeup_of_shards, show


class _Encoded(msgspec.Struct):
    results: list[msgspec.Raw]


@operation
async def _ingest(spread: Spread, log: str, routed: Routed, claim: Claim | None, backfill: bool) -> bytes:
    return await spread.streams.ingest(log, routed, claim, routed.batch.explain, backfill)


@operation
async def _score(spread: Spread, log: str, routed: Routed) -> bytes:
    return await spread.streams.score(log, routed, routed.batch.explain)


async def ingest(
    spread: Spread, name: str, table: Table, claim: Claim | None, explain: bool, backfill: bool = False
) -> bytes:
    try:
        return await spread.streams.ingest(name, table, claim, explain, backfill)
    except HasShards:
        layout, routed = await _route(spread, name, table, explain)
    log = layout.log_of(next(iter(routed.batch.entities), ()))
    if len(routed.batch.entities) > 1:  # A refusal could otherwise leave a part stored.
        raise InvalidInput(
            f"The stream {name!r} has shards, so it takes points of one entity at a time.",
            "Send a request for each entity, or use a telemetry protocol.",
        )
    reply = await spread.call(layout, log, _ingest, routed, claim, backfill)
    if not backfill:
        return reply
    whole = msgspec.json.decode(await show(spread, name), type=StreamInfo)
    loaded = msgspec.json.decode(reply, type=Backfilled)
    return msgspec.json.encode(replace(loaded, status=whole.status, warmup=whole.warmup))


async def score(spread: Spread, name: str, table: Table, explain: bool) -> bytes:
    try:
        return await spread.streams.score(name, table, explain)
    except HasShards:
        layout, routed = await _route(spread, name, table, explain)
    homes = list(map(layout.log_of, routed.batch.entities))
    logs = list(dict.fromkeys(homes))
    replies = await together(spread.call(layout, log, _score, routed) for log in logs)
    results = {log: msgspec.json.decode(it, type=_Encoded).results for log, it in zip(logs, replies, strict=True)}
    own = [results[homes[entity]][row] for row, entity in enumerate(routed.batch.entity_of.tolist())]
    return msgspec.json.encode(_Encoded(own))


async def _route(spread: Spread, name: str, table: Table, explain: bool) -> tuple[Layout, Routed]:
    """Which fields are labels depends on what all the shards have met."""
    layout, config = await spread.streams.inspect(name, lambda state: (state.layout, state.pipeline.config))
    makeup = await makeup_of_shards(spread, layout)
    fields = makeup.fields if makeup else {}
    batch: Batch = await spread.workers.run(partial(to_batch, table, fields, config, now()))
    batch = replace(batch, explain=explain, new_fields=fields | batch.new_fields)
    return layout, Routed(batch, makeup.reachable if makeup else 0)
