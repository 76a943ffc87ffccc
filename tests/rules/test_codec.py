import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.http import cursors
from models.codec import canonical, decode, deeper_than, encode
from models.domain.sessions import Position
from models.errors import Refusal

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


def reordered(value):
    if isinstance(value, dict):
        return {name: reordered(member) for name, member in reversed(value.items())}
    return [reordered(item) for item in value] if isinstance(value, list) else value


def depth(value):
    children = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, children), default=0) if isinstance(value, dict | list) else 0


@given(json_values)
def test_member_order_is_kept_in_storage_and_ignored_in_comparison(value):
    assert repr(decode(encode(value))) == repr(value)
    assert canonical(reordered(value)) == canonical(value)


@given(json_values, json_values)
def test_values_that_compare_equal_are_equal(first, second):
    assert canonical(first) != canonical(second) or first == second


@pytest.mark.parametrize(
    ("first", "second"), [(1, True), (0, False), ([1, 2], [2, 1]), ("é", "e\u0301"), (2**53, 2**53 + 1)]
)
def test_near_misses_differ(first, second):
    assert canonical(first) != canonical(second)


@given(json_values, st.integers(0, 4))
def test_depth_is_counted_in_containers(value, limit):
    assert deeper_than(value, limit) == (depth(value) > limit)


positions = st.builds(Position, st.integers(0, 2**62), st.integers(0, 2**62))


@given(json_values, positions, st.data())
def test_a_cursor_reads_back_only_unaltered_and_under_its_binding(binding, position, data):
    cursor = cursors.issue(binding, position)
    assert cursors.read(binding, cursor, Position) == position
    at = data.draw(st.integers(0, len(cursor) - 1))
    altered = cursor[:at] + data.draw(st.text(max_size=2).filter(lambda text: text != cursor[at])) + cursor[at + 1 :]
    for wrong in ((binding, altered), ([binding], cursor)):
        with pytest.raises(Refusal):
            cursors.read(*wrong, Position)
