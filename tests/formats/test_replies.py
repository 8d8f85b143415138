import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from aloof.formats import plain_replies, replies
from aloof.model.replies import Result, Results
from aloof.model.verdicts import SCORED
from tests.support.engine import Stream, batch_of


@pytest.mark.parametrize("count", [0, 1, 3, 4, 6, 7])
def test_a_reply_written_in_blocks_is_the_same_json(count, monkeypatch):
    monkeypatch.setattr(replies, "BLOCK_ROWS", 3)
    results = [Result(seq, "scored", seq / 7, None, False, False) for seq in range(count)]
    assert replies.drained_reply(results.copy()) == msgspec.json.encode(Results(results))


@pytest.mark.parametrize("seed", range(6))
def test_the_shortcut_writes_the_same_reply(seed, monkeypatch):
    monkeypatch.setattr(plain_replies, "BLOCK_ROWS", [2048, 64, 1][seed % 3])
    random = np.random.default_rng(seed)
    values = random.normal(size=(900, 2))
    values[random.choice(np.arange(1, 900), 12), 0] = np.nan
    values[[*random.choice(np.arange(300, 900), 5), 899][: 5 + seed % 2], 1] = 1e4
    batch = replace(batch_of(values, range(900)), entities=[(("host", 'a\0%b,"'),) if seed % 2 else ()])
    (part,) = Stream(detector={"name": "lof", "k": 5}, alerting={"threshold": 4.0}).pipeline.ingest(batch)
    quiet = np.flatnonzero(part.findings.flags == SCORED)
    part.findings.score[quiet[::2]] *= 10.0 ** random.integers(-30, 19, len(quiet[::2]))
    part.findings.severity[quiet[:4]] = np.nan, np.inf, -0.0, -1e20

    reply, unusual = plain_replies.plain_reply(batch, part)
    results = replies.results_of(batch, [part])
    assert reply == msgspec.json.encode(Results(results))
    assert part.incidents
    assert {change.row for change in part.incidents} | {it.seq for it in results if it.outlier} <= unusual.keys()
