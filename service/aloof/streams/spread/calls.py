"""Runs an operation on a log: here or, for a shard, in the replica that scores it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar, get_type_hints

from msgspec import DecodeError, Raw, Struct

from aloof.model import errors
from aloof.model.errors import AloofError, NotFound, Unavailable
from aloof.model.packing import pack, pack_blob, unpack, unpack_blob
from aloof.store.base import Store
from aloof.store.batching import together
from aloof.store.redis.bus import Bus
from aloof.streams.intake import Intake
from aloof.streams.service import Streams
from aloof.streams.shards import Layout, is_shard, layout_of
from aloof.streams.spread.peers import BEAT_SECONDS, MISSED_BEATS, Peers
from aloof.streams.spread.placement import scorer_of
from aloof.streams.workers import Workers

P = ParamSpec("P")
T = TypeVar("T")
Operation = Callable[Concatenate["Spread", str, P], Awaitable[T]]


class _Known(NamedTuple):
    run: Callable[..., Awaitable[Any]]
    arguments: Any
    result: Any


_OPERATIONS: dict[str, _Known] = {}


def operation(run: Operation[P, T]) -> Operation[P, T]:
    """Lets other replicas call it by name. Its annotations say how its arguments and result are to be unpacked."""
    _, _, *arguments, result = get_type_hints(run).values()
    assert run.__name__ not in _OPERATIONS
    _OPERATIONS[run.__name__] = _Known(run, tuple[*arguments], result)  # type: ignore[valid-type]
    return run


class _Request(Struct, array_like=True):
    operation: str
    log: str
    revision: str
    arguments: Raw


class _Reply(Struct, array_like=True):
    result: Raw
    refusal: tuple[str, str, str, dict[str, Any]] | None = None


class Spread:
    def __init__(self, streams: Streams, intake: Intake, store: Store, workers: Workers, bus: Bus | None) -> None:
        self.streams, self.intake, self.store, self.workers = streams, intake, store, workers
        self.peers = Peers(bus, self._serve)
        self.admitting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """By stream, held while its room for new series is shared out."""

    def is_mine(self, log: str) -> bool:
        """Whether background work on it falls to this process."""
        return not is_shard(log) or (
            self.peers.met.is_set() and scorer_of(log, self.peers.scorers()) == self.peers.name
        )

    async def layout(self, name: str) -> Layout:
        return await layout_of(self.store, name)

    async def call(self, layout: Layout, log: str, run: Operation[P, T], *arguments: P.args, **_: P.kwargs) -> T:
        if is_shard(log) and not self.peers.met.is_set():
            await asyncio.wait([asyncio.ensure_future(self.peers.met.wait())], timeout=MISSED_BEATS * BEAT_SECONDS)
        request = None
        while is_shard(log) and (scorer := scorer_of(log, self.peers.scorers())) != self.peers.name:
            request = request or pack_blob(_Request(run.__name__, log, layout.revision, Raw(pack(arguments))))
            if (reply := await self.peers.call(scorer, request)) is not None:
                result: T = await self.workers.run(lambda: _result(reply, _OPERATIONS[run.__name__].result))
                return result
            await asyncio.sleep(BEAT_SECONDS / 4)  # It is reconnecting, or will soon be given up.
        return await self._run(log, layout.revision, run, arguments)

    async def each(self, layout: Layout, run: Operation[P, T], *arguments: P.args, **named: P.kwargs) -> list[T]:
        return await together(self.call(layout, log, run, *arguments, **named) for log in layout.logs)

    async def where_found(
        self, layout: Layout, run: Operation[P, T], *arguments: P.args, **named: P.kwargs
    ) -> dict[str, T]:
        """By log, leaving out those that raise `NotFound`, unless all do."""

        found: dict[str, T] = {}
        absences: list[NotFound] = []

        async def attempt(log: str) -> None:
            try:
                found[log] = await self.call(layout, log, run, *arguments, **named)
            except NotFound as absence:
                absences.append(absence)

        await together(map(attempt, layout.logs))
        if not found:
            raise absences[0]
        return dict(sorted(found.items()))

    async def _run(self, log: str, revision: str, run: Callable[..., Awaitable[T]], arguments: tuple[Any, ...]) -> T:
        if is_shard(log) and revision:
            await self.streams.follow(log, revision)
        return await run(self, log, *arguments)

    async def _serve(self, packed: bytes) -> bytes:
        try:
            try:
                request = unpack_blob(packed, _Request)
                known = _OPERATIONS[request.operation]
                arguments = unpack(memoryview(request.arguments), known.arguments)
            except (DecodeError, KeyError):
                raise Unavailable("Replicas of two versions disagree on this request.", "Finish the upgrade.") from None
            result = await self._run(request.log, request.revision, known.run, arguments)
            return await self.workers.run(lambda: pack_blob(_Reply(Raw(pack(result)))))
        except AloofError as error:
            refusal = type(error).__name__, error.cause, error.remedy, error.place
        except Exception:
            logging.getLogger("aloof").exception("Could not answer another replica.")
            refusal = "AloofError", "Another replica failed.", "Please report this as a bug, with its log.", {}
        return pack_blob(_Reply(Raw(pack(None)), refusal))


def _result(packed: bytes, kind: Any) -> Any:
    reply = unpack_blob(packed, _Reply)
    if reply.refusal:
        name, cause, remedy, place = reply.refusal
        raise getattr(errors, name, AloofError)(cause, remedy, **place)
    return unpack(memoryview(reply.result), kind)
