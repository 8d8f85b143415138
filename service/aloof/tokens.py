"""Names that have to be unique, and need not be secret."""

from random import Random

_random = Random()  # Asking the system each time would let go of the interpreter lock, and queue for it again.


def unique_hex(digits: int) -> str:
    return _random.getrandbits(4 * digits).to_bytes(digits // 2).hex()
