import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from neurode.support.sorting import first_occurrences, places_by_key, places_in, stable_order

KEYS = st.lists(st.sampled_from([0, 1, 2, 7, 300, 2**16, 2**40, 2**62]), max_size=20)


@given(KEYS, KEYS)
def test_sorting_agrees_with_python(keys, others):
    array, known = np.array(keys, np.int64), sorted(set(others))
    assert stable_order(array).tolist() == sorted(range(len(keys)), key=keys.__getitem__)
    assert first_occurrences(array).tolist() == [keys.index(key) == k for k, key in enumerate(keys)]
    assert places_in(np.array(known, np.int64), array).tolist() == [
        known.index(x) if x in known else -1 for x in keys
    ]


@given(st.lists(st.sampled_from([0, 3, 300]), max_size=20))
def test_places_are_grouped_by_key(keys):
    groups = places_by_key(np.array(keys, np.int32), 302)
    assert len(groups) == 302
    for key in (0, 1, 3, 300):
        assert groups[key].tolist() == [k for k, each in enumerate(keys) if each == key]
