"""Input that could pass for something else is read rightly or refused."""

import pytest

from aloof.model.errors import InvalidInput
from aloof.model.times import SECOND
from tests.formats.reading import NOON, points, read, roles


@pytest.mark.parametrize("name", ["time", "timestamp", "datetime", "date", "when"])
def test_a_spreadsheets_count_of_days_is_refused_in_any_time_field(name):
    with pytest.raises(InvalidInput, match="count of days") as refusal:
        read(f"{name},cpu\n,1\n46082.5,2", config={"features": {"time": name}})
    assert refusal.value.place == {"row": 1, "line": 3, "field": name}


def test_a_count_of_seconds_may_pass_through_the_day_numbers():
    assert read("time,cpu\n0,1\n46082,2").times[1] == 46082 * SECOND
    assert read("time,cpu\n46082,2", known={"time": "time"}).times[0] == 46082 * SECOND


@pytest.mark.parametrize(
    "units", [",,%,°C", ",,-,-", "s,-,MB/s,ms", "[UTC],[name],[%],[widgets]", "yyyy-mm-dd hh:mm,,,kWh"]
)
def test_a_row_of_units_is_passed_over(units):
    batch = read(f"time,host,cpu,heat\n{units}\n1772366400,a,1,2")
    assert points(batch) == [(NOON, {"cpu": 1, "heat": 2}, {"host": "a"}, {})]


def test_a_label_that_is_spelt_like_a_unit_is_data():
    assert len(read("host,cpu\na,\nb,1")) == 2


@pytest.mark.parametrize("first", ["93%", "12 ms", "12ms", "1.5s", "$5", "5,20 €", "21 °C", "<0.1"])
def test_a_first_value_with_a_unit_is_refused(first):
    with pytest.raises(InvalidInput, match=r"field 'cpu'.*bare numbers"):
        read({"cpu": first, "mem": 1})
    assert roles(read({"cpu": first, "mem": 1}, config={"group_by": ["cpu"]}))["cpu"] == "label"
    assert read({"cpu": first, "mem": 1}, config={"features": {"exclude": ["cpu"]}}).carried == {"cpu": [first]}


@pytest.mark.parametrize("first", ["O.5", "0..5", "error", "widgets"])
def test_text_above_numbers_is_refused(first):
    with pytest.raises(InvalidInput, match="values after it are") as refusal:
        read(f"cpu,mem\n{first},\n0.5,1\nNA,1\n0.7,1")
    assert refusal.value.place == {"row": 0, "line": 2, "field": "cpu"}


@pytest.mark.parametrize("labels", [["5xx"], ["4b"], ["v1.2"], ["1.2.3"], ["ok", "404", "ok", "500"]])
def test_labels_with_digits_stay_labels(labels):
    assert roles(read([{"group": label, "cpu": 1} for label in labels]))["group"] == "label"


@pytest.mark.parametrize("body", ['[{"cpu": 1},\n{"cpu": 1, "cpu": 2}]', '{"cpu": 1}\n{"cpu": 1, "cpu": 2}'])
def test_a_repeated_key_is_refused(body):
    with pytest.raises(InvalidInput, match="key twice") as refusal:
        read(body)
    assert (refusal.value.line, refusal.value.field) == (2, "cpu")
