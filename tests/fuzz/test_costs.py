"""Small requests that would cost much. `python -m load_tests.limits` tries them at full size."""

import gzip

import pytest

from aloof.formats.compression import expand
from aloof.formats.influx import read_lines
from aloof.formats.read import read_table
from aloof.formats.remote_write import version_of
from aloof.model import limits
from aloof.model.errors import TooLarge
from aloof.streams import widening
from tests.support.server import post, problem, results, seen


def test_labels_that_samples_share_are_counted_for_each(monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 6)
    assert len(read_lines(b"m,a=1,b=2 x=1,y=2", "s", 0)[0].samples()) == 2
    for tags in (b"a=1,b=2", b"a=1,a=2"):  # Those that are refused cost as much.
        with pytest.raises(TooLarge, match="over 6 labels"):
            read_lines(b"m,%b x=1,y=2,z=3" % tags, "s", 0)


def test_a_flood_of_blank_lines_is_not_read(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 10)
    assert len(read_table(b"cpu\r\r\n" + b"1\r\r\n" * 10, "text/csv")) == 10
    with pytest.raises(TooLarge, match="counting blank ones"):
        read_table(b"cpu\n1" + b"\n" * 40, "text/csv")


def test_lines_are_read_no_further_than_the_field_that_is_one_too_many():
    with pytest.raises(TooLarge, match="2,048 fields"):
        read_table(b"".join(b'{"f%d": 1}\n' % at for at in range(limits.FIELDS + 1)) + b"{", "application/x-ndjson")


def test_gzip_members_are_joined_wherever_they_end():
    parts = [bytes(size) for size in (0, 1, *range(4060, 4090), 10_000)]
    assert expand(b"".join(gzip.compress(part, 0) for part in parts), "gzip", ("gzip",)) == b"".join(parts)


def test_the_parameters_of_mail_mean_nothing_in_a_content_type():
    assert len(read_table(b"cpu\n1", "text/csv;charset*=a;charset*0=b")) == 1
    assert version_of('application/x-protobuf;proto*;proto*0=b; Proto="io.prometheus.write.v2.Request"') == 2


@pytest.mark.parametrize("route", ["points", "score", "backfill"])
def test_a_row_counts_with_its_entitys_features_and_their_names(route, sqlite_api, monkeypatch):
    def send(host, rows):
        return sqlite_api.post(f"/v1/streams/s/{route}", json=[{"host": host, "f0": 1}] * rows)

    wide = {"host": "wide", **{f"f{at}": 1 for at in range(10)}}
    results(post(sqlite_api, "s", wide))
    results(post(sqlite_api, "s", {"host": "wordy", "f0": 1, "f" * 200: 1}))
    monkeypatch.setattr(limits, "CELLS", 100)
    monkeypatch.setattr(widening, "NAME_CHARACTERS", 3200)
    assert "100 cells" in problem(send("wide", 11), 413)["detail"]
    assert "names take" in problem(send("wordy", 16), 413)["detail"]
    assert seen(sqlite_api, "s") == 2
    assert all(send(*it).is_success for it in [("wide", 10), ("wordy", 15), ("narrow", 50)])
