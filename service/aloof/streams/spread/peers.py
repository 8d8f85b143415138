"""Which replicas are alive, and calls between them. It serves speed alone: the store decides what is true."""

import asyncio
import logging
import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from msgspec import DecodeError, Struct

from aloof.model.errors import AloofError, Unavailable, UnfitStore
from aloof.model.packing import pack, unpack
from aloof.store.redis.bus import Bus

log = logging.getLogger("aloof")

BEAT_SECONDS = 0.5
MISSED_BEATS = 6
"""Counted in this process's own beats as they come back, so that neither its stalls nor the store's count."""
PIECE_BYTES = 2**20
"""Each piece waits for the last to be taken, since Redis hangs up on a listener that falls far behind."""
REMEMBERED = 4096
"""Of each replica's latest letters. A connection that breaks sends again those that were not yet confirmed."""
EVERYONE = "all"

Kind = Literal["hello", "beat", "piece", "taken", "call", "reply"]


class Letter(Struct, array_like=True):
    sender: str
    life: int
    """Counts the sender's connections. What was on its way to an earlier one is lost."""
    is_scoring: bool
    kind: Kind
    topic: str
    offset: int
    """Of the body, in a message that goes in pieces."""
    body: bytes
    number: int


@dataclass
class _Peer:
    life: int
    is_scoring: bool = False
    missed: int = 0
    pieces: dict[str, list[bytes]] = field(default_factory=dict)
    awaited: dict[tuple[Kind, str], asyncio.Future[bytes | None]] = field(default_factory=dict)
    heard: OrderedDict[int, None] = field(default_factory=OrderedDict)

    def is_news(self, letter: Letter) -> bool:
        if letter.number in self.heard:
            return False
        self.heard[letter.number] = None
        if len(self.heard) > REMEMBERED:
            self.heard.popitem(last=False)
        return True

    def give_up(self) -> None:
        for answer in self.awaited.values():
            if not answer.done():
                answer.set_result(None)


class Peers:
    def __init__(self, bus: Bus | None, serve: Callable[[bytes], Awaitable[bytes]]) -> None:
        self.name = secrets.token_hex(8)
        self.is_scoring = False
        """Whether this process offers to take shards."""
        self.met = asyncio.Event()
        """Set once the others have had their chance to be heard."""
        self._bus, self._serve = bus, serve
        self._peers: dict[str, _Peer] = {}
        self._life, self._unheard, self._expected = 0, 0, 0
        self._numbers = count()
        self._listening: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._peers) + 1

    def scorers(self) -> tuple[str, ...]:
        others = [name for name, peer in self._peers.items() if peer.is_scoring]
        return tuple(sorted([*others, self.name] if self.is_scoring or not others else others))

    def start(self) -> None:
        if self._bus:
            self._listening = asyncio.create_task(self._stay_in_touch(self._bus))
        else:
            self.met.set()

    async def offer(self, is_scoring: bool) -> None:
        self.is_scoring = is_scoring
        with suppress(AloofError):
            await self._send(EVERYONE, "beat")

    async def stop(self) -> None:
        """Hand the shards over, and answer the calls that were already on their way."""
        await self.offer(False)
        if self._peers:
            await asyncio.sleep(BEAT_SECONDS / 2)
        if self._tasks:
            await asyncio.wait(self._tasks)
        if self._listening:
            self._listening.cancel()
            await asyncio.wait([self._listening])
        self._forget_all()

    async def call(self, name: str, request: bytes) -> bytes | None:
        """None if it did not reach the replica. Raises `Unavailable` if it may have."""
        with self._awaiting(name, "reply", topic := secrets.token_hex(8)) as reply:
            if not await self._send(name, "call", topic, request):
                return None
            if (body := await reply) is None:
                raise Unavailable("The replica that scores this part of the stream went away.", "Try again shortly.")
            return body

    async def _stay_in_touch(self, bus: Bus) -> None:
        complaint = None
        while True:
            try:
                async with asyncio.timeout(MISSED_BEATS * BEAT_SECONDS) as patience:
                    await self._listen(bus, patience)
            except UnfitStore as fault:
                if complaint != (complaint := str(fault)):
                    log.error("Replicas cannot share the scoring of telemetry. %s", fault)
                self._forget_all()
            except (Unavailable, TimeoutError):
                pass
            self._give_up_calls()
            await asyncio.sleep(BEAT_SECONDS / 2)

    async def _listen(self, bus: Bus, patience: asyncio.Timeout) -> None:
        beating = None
        try:
            async with aclosing(bus.listen(EVERYONE, self.name)) as messages:
                async for message in messages:
                    if message is None:
                        self._life += 1
                        self._give_up_calls()  # Those made since the last connection broke.
                        beating = asyncio.create_task(self._beat(patience))
                        continue
                    with suppress(DecodeError):
                        self._open(unpack(message, Letter))
        finally:
            if beating:
                beating.cancel()

    async def _beat(self, patience: asyncio.Timeout) -> None:
        """Ends the connection if its own beats stop coming back."""
        patience.reschedule(None)
        self._unheard = 0
        while self._unheard <= MISSED_BEATS:
            self._unheard += 1
            with suppress(AloofError):
                listeners = await self._send(EVERYONE, "beat" if self._expected else "hello")
                self._expected = self._expected or listeners
                self._note_met()
            await asyncio.sleep(BEAT_SECONDS)
            if self._expected:
                self.met.set()
        patience.reschedule(0)

    def _note_met(self) -> None:
        if 0 < self._expected <= len(self):
            self.met.set()

    def _open(self, letter: Letter) -> None:
        if letter.sender == self.name:
            self._count_beat()
            return
        peer = self._peers.setdefault(letter.sender, _Peer(letter.life))
        if not peer.is_news(letter):
            return
        if peer.life != letter.life:
            peer.give_up()
            peer.pieces.clear()
        peer.life, peer.is_scoring, peer.missed = letter.life, letter.is_scoring, 0
        self._note_met()
        if letter.kind == "hello":
            self._in_background(self._send(letter.sender, "beat"))
        elif letter.kind == "piece":
            peer.pieces.setdefault(letter.topic, []).append(letter.body)
            self._in_background(self._send(letter.sender, "taken", letter.topic))
        elif letter.kind != "beat":
            body = b"".join([*peer.pieces.pop(letter.topic, ()), letter.body])
            if len(body) != letter.offset + len(letter.body):
                self._life += 1  # Pieces were lost. This tells the sender to stop waiting, and so must this process.
                peer.give_up()
            elif letter.kind == "call":
                self._in_background(self._answer(letter.sender, letter.topic, body))
            elif (answer := peer.awaited.get((letter.kind, letter.topic))) and not answer.done():
                answer.set_result(body)

    def _count_beat(self) -> None:
        self._unheard = 0
        for name, peer in list(self._peers.items()):
            peer.missed += 1
            if peer.missed > MISSED_BEATS:
                self._peers.pop(name).give_up()

    def _give_up_calls(self) -> None:
        """Their replies may be lost. The peers stay, so that an outage of the store moves no shard."""
        for peer in self._peers.values():
            peer.give_up()

    def _forget_all(self) -> None:
        while self._peers:
            self._peers.popitem()[1].give_up()
        self.met.set()

    async def _answer(self, caller: str, topic: str, request: bytes) -> None:
        reply = await self._serve(request)
        try:
            await self._send(caller, "reply", topic, reply)
        except AloofError:
            self._life += 1  # Which tells the caller to stop waiting.

    async def _send(self, to: str, kind: Kind, topic: str = "", body: bytes = b"") -> int:
        """Returns how many processes got it."""
        last = max(len(body) - 1, 0) // PIECE_BYTES * PIECE_BYTES
        for start in range(0, last, PIECE_BYTES):
            with self._awaiting(to, "taken", topic) as taken:
                if not await self._send(to, "piece", topic, body[start : start + PIECE_BYTES]) or await taken is None:
                    raise Unavailable("A replica went away while it was being sent a message.", "Try again shortly.")
        if not (self._bus and self._life):
            return 0
        return await self._bus.publish(
            to,
            pack(Letter(self.name, self._life, self.is_scoring, kind, topic, last, body[last:], next(self._numbers))),
        )

    @contextmanager
    def _awaiting(self, name: str, kind: Kind, topic: str) -> Iterator[asyncio.Future[bytes | None]]:
        """It gives None if the replica goes away first."""
        peer = self._peers.setdefault(name, _Peer(0))
        peer.awaited[kind, topic] = answer = asyncio.get_running_loop().create_future()
        try:
            yield answer
        finally:
            del peer.awaited[kind, topic]

    def _in_background(self, work: Coroutine[None, None, object]) -> None:
        async def run() -> None:
            with suppress(AloofError):
                await work

        self._tasks.add(task := asyncio.create_task(run()))
        task.add_done_callback(self._tasks.discard)
