import math

import pytest

from aloof.model.errors import InvalidInput
from tests.formats.reading import ARRIVED, NOON, points, read, roles

REFUSE_MISSING = {"features": {"missing": "refuse"}}


def test_names_and_first_values_settle_roles():
    batch = read(",Time,ID,user_id,host,Up,cpu,anomaly,later\n0,1772366400,007,7.0,a,TRUE,NA,0.0,\n1,,8,7,a,false,2,1,")
    assert roles(batch) == {
        **{"Unnamed: 0": "carried", "Time": "time", "ID": "id", "user_id": "label"},
        **{"host": "label", "Up": "feature", "cpu": "feature", "anomaly": "carried"},
    }
    assert batch.features == ("cpu", "Up")
    assert batch.values.flags.c_contiguous
    assert batch.times.tolist() == [NOON, ARRIVED]
    assert batch.entities == [(("host", "a"), ("user_id", "7"))]
    assert batch.carried == {"Unnamed: 0": [0, 1], "id": ["007", 8], "anomaly": [0, 1]}


def test_the_config_overrides_roles():
    point = {"when": "2026-03-01T12:00Z", "time": 3, "rack": 4, "host": "a", "cpu": 1, "mem": 2}
    batch = read(point, config={"features": {"time": "when", "exclude": ["MEM"]}, "group_by": ["rack"]})
    assert points(batch) == [(NOON, {"cpu": 1}, {"rack": "4"}, {"time": 3, "host": "a", "mem": 2})]
    assert [roles(batch)[name] for name in ("when", "time", "rack", "mem")] == ["carried", "time", "label", "feature"]


def test_labels_of_records_travel_as_text():
    batch = read({"user_id": 7, "amount": 1}, config={"kind": "records"})
    assert (batch.entities, batch.carried) == ([()], {"user_id": ["7"]})


def test_spellings_of_a_name_are_one_field():
    batch = read([{"cpu load": 1}, {"CPU_Load": 2}], known={"Cpu Load": "feature"})
    assert (batch.features, batch.values.tolist(), batch.new_fields) == (("Cpu Load",), [[1], [2]], {})


def test_na_is_a_region_once_the_field_is_a_label():
    batch = read("region,cpu\nNA,1\nEU,1\nNA,1\nnull,1")
    assert batch.entities == [(), (("region", "EU"),), (("region", "NA"),)]
    assert batch.entity_of.tolist() == [0, 1, 2, 0]


def test_big_numbers_keep_their_digits_and_stay_storable():
    batch = read({"id": 2**70, "order_id": 2**70 + 1, "label": math.inf, "anomaly": math.nan, "cpu": 1})
    assert batch.entities == [(("order_id", str(2**70 + 1)),)]
    assert batch.carried == {"id": [str(2**70)], "label": ["Infinity"]}


@pytest.mark.parametrize("gap", [None, math.nan, "", " NA ", "n/a", "NULL", "nan", "None", "#N/A", "#DIV/0!"])
def test_missing_values(gap):
    assert read({"cpu": gap}).features == ()
    assert math.isnan(read({"cpu": gap}, known={"cpu": "feature"}).values.item())


@pytest.mark.parametrize("value", ["high", "1_000", "Infinity", -math.inf, 1e101, "1e999", 10**400], ids=type)
def test_what_is_no_finite_number_is_refused(value):
    with pytest.raises(InvalidInput) as refusal:
        read([{"cpu": "1" if isinstance(value, str) else 1}, {"cpu": value}])
    assert refusal.value.place == {"row": 1, "field": "cpu"}


def test_a_fault_far_down_a_file_is_placed_exactly():
    with pytest.raises(InvalidInput, match="'high' is not a number") as refusal:
        read("cpu\n" + "1\n" * 20_000 + "\nhigh\n")
    assert refusal.value.place == {"row": 20_000, "line": 20_003, "field": "cpu"}


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        ("1,234;0,5", None, [1.234, 0.5]),
        ("1,234;1,234.5", None, [1234, 1234.5]),
        ("1.234;1.234,5", None, [1234, 1234.5]),
        ("1.234;1 234.5", None, [1.234, 1234.5]),
        ("1,234;2", "point", [1234, 2]),
        ("1,234;1.234.567", "comma", [1.234, 1234567]),
        ("\N{MINUS SIGN}2;1,5E+03", None, [-2, 1500]),
    ],
)
def test_decimal_marks(cells, decimal, expected):
    assert read(f"a;b\n{cells}", decimal=decimal).values.tolist() == [expected]


@pytest.mark.parametrize(("cells", "decimal"), [("1,234;2", None), ("1.234;0,5", None), ("0.5;2", "comma")])
def test_a_doubtful_mark_names_the_option(cells, decimal):
    with pytest.raises(InvalidInput, match="decimal=comma"):
        read(f"a;b\n{cells}", decimal=decimal)


def test_an_address_is_a_label():
    assert roles(read({"ip": "192.168.100.200", "cpu": 1}))["ip"] == "label"


@pytest.mark.parametrize("body", [{}, {"host": "a"}, {"time": None, "id": 1}])
def test_points_with_no_possible_feature_are_refused(body):
    with pytest.raises(InvalidInput, match="nothing to score"):
        read(body)


def test_refusing_missing_values_starts_once_a_feature_is_known():
    assert len(read([{"a": 1}, {"a": 1, "b": 2}], config=REFUSE_MISSING)) == 2
    with pytest.raises(InvalidInput, match="Row 2, field 'b'"):
        read([{"a": 1}, {"a": 1, "b": 2}, {"a": 1}], config=REFUSE_MISSING)
    with pytest.raises(InvalidInput, match="Row 0, field 'b'"):
        read({"a": 1}, known={"b": "feature"}, config=REFUSE_MISSING)
