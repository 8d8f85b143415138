"""How deeply lists and objects may lie within each other."""

import numpy as np

from aloof.model import limits
from aloof.model.errors import TooLarge

_UNSTRUCTURED = bytes(set(range(256)) - set(b'[]{}"'))
_AS_STEPS = bytes.maketrans(b'[{]}"', b"\x01\x01\xff\xff\x00")
_BLOCK = 2**18


def too_deep(what: str, row: int | None = None, line: int | None = None) -> TooLarge:
    return TooLarge(f"{what} is nested more than {limits.NESTING} levels deep.", "Flatten it.", row=row, line=line)


def is_too_deep(json: bytes) -> bool:
    """Judged by the brackets outside strings, before anything is built."""
    if b"\\" in json:
        json = json.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = json.translate(_AS_STEPS, _UNSTRUCTURED)
    if marks.count(1) <= limits.NESTING:
        return False
    depth, in_string = 0, False
    for start in range(0, len(marks), _BLOCK):
        steps = np.frombuffer(marks[start : start + _BLOCK], np.int8)
        quoted = np.logical_xor.accumulate(steps == 0) ^ in_string
        depths = np.cumsum(steps * ~quoted, dtype=np.int32)
        if depth + depths.max() > limits.NESTING:
            return True
        depth, in_string = depth + int(depths[-1]), bool(quoted[-1])
    return False
