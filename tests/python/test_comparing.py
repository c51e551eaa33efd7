"""Comparisons, truth and membership give what NumPy gives."""

import operator

import numpy as np
import pytest

DATA = np.array([[0, 3, 3], [1, 7, 3]])


@pytest.mark.parametrize("compare", [getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")])
def test_comparisons_are_elementwise(store, storage, compare):
    tensor = store.create("x", data=DATA, storage=storage)
    for other in (3, 2.5, np.int8(3), [0, 7, 3], DATA[::-1]):
        np.testing.assert_array_equal(compare(tensor, other), compare(DATA, other), strict=True)
        np.testing.assert_array_equal(compare(other, tensor), compare(other, DATA), strict=True)
    row = store.create("row", data=DATA[1])
    np.testing.assert_array_equal(compare(tensor, row), compare(DATA, DATA[1]), strict=True)


def test_a_comparison_serves_as_a_mask(store, storage):
    tensor = store.create("x", data=DATA, storage=storage)
    tensor[tensor != 3] = -100
    assert tensor[...].tolist() == [[-100, 3, 3], [-100, -100, 3]]


def test_a_tensor_serves_as_a_mask_an_index_or_a_value(store):
    tensor = store.create("x", data=[10, 20, 30])
    mask, order = store.create("mask", data=[True, False, True]), store.create("order", data=[2, 0])
    assert (tensor[mask].tolist(), tensor[order].tolist()) == ([10, 30], [30, 10])
    tensor[mask] = order
    assert tensor[...].tolist() == [2, 20, 0]


def test_truth_and_membership_go_by_the_elements(store):
    tensor = store.create("x", data=DATA)
    assert (7 in tensor, 8 in tensor) == (True, False)
    assert (bool(store.create("no", data=False)), bool(store.create("yes", data=[2]))) == (False, True)
    with pytest.raises(ValueError, match="ambiguous"):
        bool(tensor)


def test_tensors_are_hashed_by_identity(store):
    one, other = store.create("x", data=DATA), store.create("y", data=DATA)
    assert one in [one] and {one: 1, other: 2}[other] == 2
