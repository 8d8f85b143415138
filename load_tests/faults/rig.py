"""The processes under test, and the faults that they are put through."""

import random
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from load_tests.faults.proxy import Proxy
from load_tests.report import progress
from tests.support.redis_server import RedisServer
from tests.support.server import Server

REPLICAS = 3
AT_ONCE = 2


class Replica(NamedTuple):
    server: Server
    to_redis: Proxy
    from_clients: Proxy


class Rig(NamedTuple):
    redis: RedisServer
    replicas: list[Replica]


@contextmanager
def running(folder: Path) -> Iterator[Rig]:
    with ExitStack() as stack:
        rig = Rig(stack.enter_context(RedisServer(folder / "redis", "--appendfsync", "always")), [])
        for _ in range(REPLICAS):
            to_redis = stack.enter_context(Proxy(rig.redis.port))
            # With fewer cores, the small senders would keep batches from overlapping with the store's work.
            env = {"NUMBA_NUM_THREADS": "4"}
            server = stack.enter_context(Server(f"redis://127.0.0.1:{to_redis.port}/0", folder, env=env))
            rig.replicas.append(Replica(server, to_redis, stack.enter_context(Proxy(server.port))))
        yield rig


@contextmanager
def _killed(process: Server | RedisServer) -> Iterator[None]:
    process.kill()
    yield
    process.start()


@contextmanager
def _paused(replica: Replica) -> Iterator[None]:
    replica.server.process.send_signal(signal.SIGSTOP)
    yield
    replica.server.process.send_signal(signal.SIGCONT)


@contextmanager
def _full(redis: RedisServer) -> Iterator[None]:
    with redis.client() as client:
        client.config_set("maxmemory", client.info("memory")["used_memory"] // 2)
        yield
        client.config_set("maxmemory", 0)


class Kind(NamedTuple):
    name: str
    seconds: tuple[float, float]
    lasting: Callable[[Any], AbstractContextManager[None]]
    strikes_redis: bool = False


KINDS = (
    Kind("Replica killed", (0.0, 1.0), lambda replica: _killed(replica.server)),
    Kind("Replica paused briefly", (0.3, 2.5), _paused),
    Kind("Replica paused for over 5 s", (5.5, 8.0), _paused),
    Kind("Replica cut off from Redis", (0.1, 3.0), lambda replica: replica.to_redis.cut()),
    Kind("Link to Redis stalled", (1.0, 4.0), lambda replica: replica.to_redis.stalled()),
    Kind("Redis's replies lost", (2.0, 3.0), lambda replica: replica.to_redis.losing_replies(0.15)),
    Kind("Clients cut off from a replica", (0.1, 2.0), lambda replica: replica.from_clients.cut()),
    Kind("A replica's replies lost", (2.0, 3.0), lambda replica: replica.from_clients.losing_replies(0.5)),
    Kind("Redis killed", (0.0, 2.0), _killed, strikes_redis=True),
    Kind("Redis full", (1.0, 3.0), _full, strikes_redis=True),
)


class Fault(NamedTuple):
    kind: Kind
    replica: int | None
    seconds: float
    delay: float


def plan(count: int, seed: int) -> list[Fault]:
    """Every kind comes once before any comes again."""
    dice, faults = random.Random(seed), []
    while len(faults) < count:
        for kind in dice.sample(KINDS, len(KINDS)):
            replica = None if kind.strikes_redis else dice.randrange(REPLICAS)
            faults.append(Fault(kind, replica, dice.uniform(*kind.seconds), dice.uniform(0.0, 2.0)))
    return faults[:count]


def inflict(rig: Rig, faults: list[Fault]) -> None:
    """Faults overlap, but each waits until its own target is rid of the one before."""

    def strike(fault: Fault) -> None:
        with fault.kind.lasting(rig.redis if fault.replica is None else rig.replicas[fault.replica]):
            time.sleep(fault.seconds)

    active: dict[int | None, Future[None]] = {}
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for number, fault in enumerate(faults, 1):
            while fault.replica in active or len(active) == AT_ONCE:
                wait(active.values(), return_when=FIRST_COMPLETED)
                for target in [target for target, it in active.items() if it.done()]:
                    active.pop(target).result()
            time.sleep(fault.delay)
            target = "" if fault.replica is None else f" (replica {fault.replica})"
            progress(f"{time.strftime('%X')} {number}/{len(faults)} {fault.kind.name}{target}, {fault.seconds:.1f} s")
            active[fault.replica] = pool.submit(strike, fault)
    for last in active.values():
        last.result()
