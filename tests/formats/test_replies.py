import msgspec
import pytest

from aloof.formats import replies
from aloof.model.replies import Result, Results


@pytest.mark.parametrize("count", [0, 1, 3, 4, 6, 7])
def test_a_reply_written_in_blocks_is_the_same_json(count, monkeypatch):
    monkeypatch.setattr(replies, "_BLOCK_ROWS", 3)
    results = [Result(seq, "scored", seq / 7, None, False, False) for seq in range(count)]
    assert replies.drained_reply(results.copy()) == msgspec.json.encode(Results(results))
