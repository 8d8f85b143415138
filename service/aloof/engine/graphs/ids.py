"""A hash table of a fixed size that gives each key a small number. 0 stands for none, and numbers are used again."""

import numpy as np

from aloof.engine.jit import inlined
from aloof.model.arrays import Ints

# The columns. Row 0 has no key: it holds the highest number ever given, and the start of the chain of free ones.
KEY, NEXT, BUCKET = range(3)


def table_for(keys: int) -> Ints:
    return np.zeros((1 << keys.bit_length(), 3), np.int64)


@inlined
def _bucket(table: Ints, key: int) -> int:
    return int((key ^ key >> 31) & len(table) - 1)


@inlined
def find(table: Ints, key: int) -> int:
    number = table[_bucket(table, key), BUCKET]
    while number and table[number, KEY] != key:
        number = table[number, NEXT]
    return int(number)


@inlined
def enrol(table: Ints, key: int) -> int:
    """The key's number, which is new if it had none."""
    number = find(table, key)
    if not number:
        number, bucket = table[0, NEXT], _bucket(table, key)
        if number:
            table[0, NEXT] = table[number, NEXT]
        else:
            number = table[0, KEY] = table[0, KEY] + 1
        table[number, KEY], table[number, NEXT], table[bucket, BUCKET] = key, table[bucket, BUCKET], number
    return int(number)


@inlined
def release(table: Ints, number: int) -> None:
    row, column = _bucket(table, table[number, KEY]), BUCKET
    while table[row, column] != number:
        row, column = table[row, column], NEXT
    table[row, column] = table[number, NEXT]
    table[number, NEXT], table[0, NEXT] = table[0, NEXT], number
