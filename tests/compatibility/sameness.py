"""Comparing values more strictly than == does."""

from collections.abc import Mapping

import numpy as np
import torch


def assert_same(found, expected, where):
    """Types must be equal at every depth, and so must the bits of numbers."""
    assert type(found) is type(expected), where
    if isinstance(expected, torch.Tensor):
        assert (found.dtype, found.requires_grad) == (expected.dtype, expected.requires_grad), where
        assert torch.equal(found, expected), where
    elif isinstance(expected, np.ndarray | np.generic):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), where
        if expected.dtype.hasobject:
            assert_same(list(found.flat), list(expected.flat), where)
        else:
            is_same = found.tobytes() == expected.tobytes()
            assert is_same, (where, found, expected)
    elif isinstance(expected, Mapping):
        assert found.keys() == expected.keys(), where
        for key, value in expected.items():
            assert_same(found[key], value, (where, key))
        for extra in ("_metadata", "default_factory"):
            assert getattr(found, extra, None) == getattr(expected, extra, None), where
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), where
        for position, value in enumerate(expected):
            assert_same(found[position], value, (where, position))
    else:
        assert repr(found) == repr(expected), where
