"""Spoils valid inputs a little, so that they get deep into a parser before anything is amiss."""

import copy
import re
import signal
from collections import Counter
from contextlib import contextmanager

CPU_SECONDS = 10
"""Thousands of times what any of these inputs needs: it only turns a hang into a failure."""

_WORDS = """
    0 -0 1 -1 1e308 1e999 -1e999 1e-320 1e100 NaN Infinity inf nan null true 9223372036854775807 9223372036854775808
    -9223372036854775809 18446744073709551616 253402300800 1,234 1.234,5 1_0 0x10 \u0663 \u00b2 \u0130 \u017f \u00df
    \u2212 \ufeff \u2028 \U0001f600 \\ud800 \\u0000 \\ \\\\ " ' ` "" [ ] { } [] {} , ; : = > # | - + . * ? ( ) ${ &a *a
    !! {99999999999} (?i) [[ time date id label value_total __name__ 0001-01-01T00:00:00+23:59 9999-12-31T23:59:60-23:59
    0000-00-00 24:00 02/30/26 12am 0s 999999999w 0.000001ms
"""
TOKENS = [*_WORDS.split(), "", " ", "\t", "\n", "\r", "\r\n", "\0", "\x1f", "9" * 400, "9" * 5000, "a" * 300, "[" * 300]
_BYTES = [*(token.encode() for token in TOKENS), b"\xff", b"\x80", b"\xed\xa0\x80", b"\xff" * 9 + b"\x01", b"\x0a\x00"]
_PIECE = re.compile(rb"[0-9]+|[A-Za-z_]+|[\w.+-]+|.", re.DOTALL)
NUMBERS = [0, 1, 2, 3, -1, 0.5, -0.0, 1e-320, 1e-30, 1e100, -1e100, 1e308, 2**31, 2**53 + 1, 2**63, 2**64, 10**400]
_VALUES = [*NUMBERS, *TOKENS, None, True, False, [], {}, [[]], [None], {"": {}}, float("nan"), float("inf")]


def spoil_bytes(data, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        start, stop = rng.choice([found.span() for found in _PIECE.finditer(data[:4000])] or [(0, 0)])
        elsewhere = rng.randrange(len(data) + 1)
        match rng.randrange(8):
            case 0 | 1 | 2:
                new = rng.choice(_BYTES)
            case 3:
                new, stop = rng.choice(_BYTES), start
            case 4:
                new, stop = rng.randbytes(1), start + 1
            case 5:
                new = data[elsewhere : elsewhere + rng.randrange(40)]
            case 6:
                new, stop = data[start : start + rng.randrange(1, 20)] * rng.choice([1, 2, 40, 400]), start
            case _:
                new, stop = b"", rng.choice([stop, start + rng.randrange(40), len(data)])
        data = data[:start] + new + data[stop:]
    return data


def spoil_text(text, rng):
    return spoil_bytes(text.encode(), rng).decode(errors="replace")


def spoil_data(data, rng):
    """Replaces, drops, repeats or renames parts of lists and dicts."""
    top = [copy.deepcopy(data)]
    for _ in range(rng.choice([1, 1, 2, 4])):
        places = list(_places(top))
        holder, key = rng.choice(places)
        other, other_key = rng.choice(places)
        match rng.randrange(7):
            case 0 if holder is not top:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[rng.choice([*TOKENS, str(other_key), key.upper()])] = holder.pop(key)
            case 1:
                holder.insert(key, copy.deepcopy(holder[key]))
            case 2:
                holder[key] = copy.deepcopy(other[other_key])
            case 3 | 4 if isinstance(holder[key], str):
                holder[key] = spoil_text(holder[key], rng)
            case 3 | 4:
                holder[key] = rng.choice(NUMBERS)
            case _:
                holder[key] = copy.deepcopy(rng.choice(_VALUES))
    return top[0]


def _places(holder):
    for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


class Hang(BaseException):
    pass


@contextmanager
def bounded(seconds):
    def give_up(*_):
        raise Hang

    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def survive(read, inputs, declared, seconds=CPU_SECONDS):
    """Fails with the shortest input for each kind of fault. Some inputs have to pass, and some to be refused."""
    outcomes, faults = Counter(), {}
    for given in inputs:
        try:
            with bounded(seconds):
                read(given)
            outcomes["accepted"] += 1
        except declared as refusal:
            str(refusal).encode()  # It has to be fit to send.
            outcomes["refused"] += 1
        except (Exception, Hang) as fault:
            faults.setdefault(f"{type(fault).__name__}: {str(fault)[:60]}", []).append((repr(given), fault))
    shortest = [min(alike, key=lambda it: len(it[0])) for alike in faults.values()]
    for given, fault in shortest:
        fault.add_note(f"Input: {given[:1500]}")
    if shortest:
        raise BaseExceptionGroup("Undeclared errors", [fault for _, fault in shortest[:10]])
    print(dict(outcomes))
    assert outcomes.keys() == {"accepted", "refused"}
