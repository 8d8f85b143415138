"""Deals telemetry to the logs that hold its series."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import Struct

from aloof.engine.config import Config
from aloof.formats.samples import Key, Samples
from aloof.model.arrays import Bools, Floats, Ints
from aloof.model.entity_replies import SamplesLoaded
from aloof.model.errors import NotFound
from aloof.store.batching import together
from aloof.streams.backfill import fresh_rows
from aloof.streams.entries import Joining
from aloof.streams.fitness import unfit_rows
from aloof.streams.intake import ASK_FIRST, Taken
from aloof.streams.intake_entries import Parcel, entity_keys
from aloof.streams.replica import contended
from aloof.streams.routing import Routed, dropped
from aloof.streams.shards import Layout, shards_of
from aloof.streams.spread.calls import Spread, operation


class _Share(Struct, array_like=True):
    """A `Parcel` in a form that can be packed."""

    series: Sequence[Key]
    columns: tuple[Ints, Floats, Bools, Bools]
    joining: Joining | None
    backfill: bool

    @classmethod
    def of(cls, parcel: Parcel) -> "_Share":
        samples, joining, backfill = parcel
        return cls(samples.series, (samples.times, samples.values, samples.counter, samples.stale), joining, backfill)


@operation
async def _take(spread: Spread, log: str, share: _Share, digest: str | None, room: int | None) -> Taken:
    parcel = Parcel(Samples(share.series, *share.columns), share.joining, share.backfill)
    if not share.backfill:
        return await spread.intake.take(log, parcel, digest, room)
    fresh = await spread.streams.inspect(log, partial(fresh_rows, parcel.samples))
    taken = await spread.intake.take(log, parcel.take(fresh), digest, room)
    await spread.streams.catch_up(log)
    return taken._replace(outdated=int((~fresh).sum()))


@operation
async def _occupied(spread: Spread, log: str) -> int:
    return await spread.intake.occupied(log)


async def take(spread: Spread, name: str, parcel: Parcel, digest: str | None) -> Taken:
    if not len(parcel.samples):
        return Taken()
    state = spread.streams.residents.held(name)
    if parcel.backfill or not (state and state.exists and state.layout.shards == 1):  # Else it need not wait its turn.
        state = await spread.streams.ensure(name, spread.intake.config)
    layout, config = state.layout, state.pipeline.config
    if (unfit := unfit_rows(parcel, config)).any():
        taken = await take(spread, name, parcel.take(~unfit), digest)
        return taken._replace(unfit=taken.unfit + int(unfit.sum()))
    if layout.shards == 1:
        return await _take(spread, name, _Share.of(parcel), digest, None)
    shares = await spread.intake.work_on(parcel, partial(_dealt, parcel, layout, config))
    try:
        return await _take_shares(spread, layout, config, shares, digest)
    except NotFound:  # Deleted just now. A sender drops what gets 404, but a repeat begins the stream again.
        raise contended() from None


async def _take_shares(
    spread: Spread, layout: Layout, config: Config, shares: dict[str, _Share], digest: str | None
) -> Taken:
    async def send(rooms: dict[str, int]) -> dict[str, Taken]:
        answers = await together(spread.call(layout, log, _take, shares[log], digest, rooms[log]) for log in rooms)
        return dict(zip(rooms, answers, strict=True))

    answers = await send(dict.fromkeys(shares, ASK_FIRST))
    if wanted := {log: answer.wanted for log, answer in answers.items() if answer.wanted}:
        async with spread.admitting[layout.name]:
            room = max(config.max_entities - sum(await spread.each(layout, _occupied)), 0)
            for log in wanted:
                wanted[log] = min(wanted[log], room)
                room -= wanted[log]
            answers |= await send(wanted)
    return Taken(*map(sum, zip(*answers.values(), strict=True)))


async def load(spread: Spread, samples: Samples, routes: Sequence[Routed]) -> SamplesLoaded:
    """As history. Only samples that are newer than their entities' points count, so a repeat loads nothing twice."""
    skipped, accepted = samples.skipped + Counter(dropped=dropped(samples, routes)), 0
    for name, parcel, _ in routes:
        taken = await take(spread, name, parcel._replace(backfill=True), None)
        accepted += len(parcel.samples) - taken.outdated - taken.refused - taken.unfit
        skipped += Counter(outdated=taken.outdated, too_many_series=taken.refused, unfit=taken.unfit)
    return SamplesLoaded(accepted, dict(skipped))


def _dealt(parcel: Parcel, layout: Layout, config: Config) -> dict[str, _Share]:
    homes = shards_of(entity_keys(parcel.samples.series, config), layout.shards)
    logs = layout.logs
    return {logs[at]: _Share.of(parcel.take(homes == at)) for at in np.bincount(homes).nonzero()[0].tolist()}
