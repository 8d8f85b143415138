"""Creating, changing, showing, listing and deleting streams."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import msgspec

from aloof.engine.config import Config
from aloof.formats.times import parse_time
from aloof.model.errors import NotFound
from aloof.model.replies import StreamInfo, StreamWarmUp
from aloof.streams.misspelling import Makeup
from aloof.streams.shards import Layout, is_shard, stream_of
from aloof.streams.spread.calls import Spread, operation
from aloof.streams.state import StreamState


@operation
async def _summary(spread: Spread, log: str) -> bytes:
    return await spread.streams.inspect(log, StreamState.summary)


@operation
async def _makeup(spread: Spread, log: str) -> Makeup:
    return await spread.streams.inspect(log, StreamState.makeup)


@operation
async def _follow(_spread: Spread, _log: str) -> None:
    pass


@operation
async def _delete(spread: Spread, log: str) -> None:
    with suppress(NotFound):
        await spread.streams.delete(log)


async def makeup_of_shards(spread: Spread, layout: Layout) -> Makeup | None:
    """None for a stream that has none."""
    return Makeup.joined(await spread.each(layout, _makeup)) if layout.shards > 1 else None


async def hand_down(spread: Spread, name: str) -> None:
    """Any call brings a shard up to the stream's settings."""
    if (layout := await spread.layout(name)).shards > 1:
        await spread.each(layout, _follow)


async def show(spread: Spread, name: str) -> bytes:
    """It also brings each shard up to the stream's settings."""
    summaries = await spread.each(await spread.layout(name), _summary)
    return summaries[0] if len(summaries) == 1 else _joined(summaries)


async def create(spread: Spread, name: str, config: Config) -> tuple[bytes, bool]:
    """Returns the stream, and whether it is new."""
    makeup = await makeup_of_shards(spread, await spread.layout(name))
    summary, is_new = await spread.streams.create(name, config, makeup)
    return await show(spread, name) if config.shards > 1 else summary, is_new


async def change(spread: Spread, name: str, patch: object) -> bytes:
    makeup = await makeup_of_shards(spread, await spread.layout(name))
    summary = await spread.streams.patch(name, patch, makeup)
    return await show(spread, name) if makeup else summary


async def delete(spread: Spread, name: str) -> None:
    """The shards go first, so that a repeat finds what a failure left, and again, since samples may have come."""
    layout = (await spread.layout(name))._replace(revision="")
    if layout.shards > 1:
        await spread.each(layout, _delete)
    await spread.streams.delete(name)
    if layout.shards > 1:
        await spread.each(layout, _delete)


async def list_all(spread: Spread) -> bytes:
    await spread.streams.residents.settle()
    return await spread.workers.run(partial(_listed, await spread.store.summaries()))


def _listed(summaries: dict[str, bytes]) -> bytes:
    shards: dict[str, list[bytes]] = defaultdict(list)
    for log in filter(is_shard, summaries):
        shards[stream_of(log)].append(summaries[log])
    names = sorted(log for log in summaries if not is_shard(log))
    whole = (_joined([summaries[name], *shards[name]]) if name in shards else summaries[name] for name in names)
    return msgspec.json.encode({"streams": list(map(msgspec.Raw, whole))})


def _joined(summaries: Sequence[bytes]) -> bytes:
    parts = [msgspec.json.decode(summary, type=StreamInfo) for summary in summaries]
    counts = {
        name: sum(getattr(part, name) for part in parts) for name in ("seen", "entities", "members", "open_incidents")
    }
    seen, needed = sum(part.warmup.seen for part in parts), sum(part.warmup.needed for part in parts)
    joined = msgspec.structs.replace(
        parts[0],
        **counts,
        status="ready" if 0 < needed == seen else "warming_up",
        warmup=StreamWarmUp(seen, needed, seen / needed if needed else 0.0),
        last_incident=max(filter(None, (part.last_incident for part in parts)), key=parse_time, default=None),
        features=sorted({name for part in parts for name in part.features}),
        fields={name: role for part in parts for name, role in part.fields.items()},
    )
    return msgspec.json.encode(joined)
