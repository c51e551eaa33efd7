"""The stored form of attributes: JSON, with marks for the values whose type JSON lacks."""

import base64
import contextlib
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._times import TIME_OBJECTS, as_times, in_plain_unit

_NOT_FINITE = ("nan", "inf", "-inf")
_PLAIN_SCALARS = ("bool", "int64", "float64")
_SMALL_FLOATS = ("bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu")
_NUMPY_TYPE = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)|(datetime|timedelta)64\[[A-Za-z]+\]")


def to_json(value: Any) -> Any:
    """What `json.dumps` takes. Raises for what would not come back as it is."""
    if isinstance(value, Mapping):
        return _object_to_json(value)
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"_float": str(float(value))}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes | bytearray):
        return {"_dtype": "bytes", "_value": base64.b64encode(value).decode()}
    if np.ma.is_masked(value):
        raise ValueError("an attribute has no mask; choose what masked elements hold, with filled()")
    if isinstance(value, np.generic | np.ndarray | complex):
        return _array_to_json(np.asarray(value))
    if isinstance(value, TIME_OBJECTS):
        return _array_to_json(as_times(np.array(value, object), None))
    raise TypeError(f"an attribute holds JSON values, NumPy's, bytes and times, and {type(value).__name__} is none")


def from_json(value: Any) -> Any:
    """An object that only resembles a mark stays a dict."""
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    marked = _marked_value(value)
    return {key: from_json(item) for key, item in value.items()} if marked is None else marked


def _object_to_json(value: Mapping[Any, Any]) -> dict[str, Any]:
    for key in value:
        if not isinstance(key, str):
            raise TypeError(f"a key in attributes must be a str, and {key!r} is none")
    converted = {key: to_json(item) for key, item in value.items()}
    if (marked := _marked_value(converted)) is not None:
        raise ValueError(f"a dict with the keys {list(value)} would read back as {marked!r:.60}; store that itself")
    return converted


def _array_to_json(array: NDArray[Any]) -> Any:
    if array.dtype.kind in "OSTU" or (array.ndim == 0 and array.dtype.name in _PLAIN_SCALARS):
        return to_json(array.tolist())
    if array.dtype.kind in "Mm":
        array = in_plain_unit(array, None)
    name = array.dtype.name
    if name not in _SMALL_FLOATS and not _NUMPY_TYPE.fullmatch(name):
        raise TypeError(f"an attribute cannot hold {array.dtype}")
    elements = np.fromiter(map(_element_to_json, array.flat), object, array.size).reshape(array.shape)
    return {"_dtype": name, "_value": elements.tolist(), **({} if array.size else {"_shape": list(array.shape)})}


def _element_to_json(element: Any) -> Any:
    kind = element.dtype.kind
    if kind in "biu":
        return element.item()
    if kind == "c":
        return {"re": _element_to_json(element.real), "im": _element_to_json(element.imag)}
    if kind == "M":
        return str(element)
    if kind == "m":
        return "NaT" if np.isnat(element) else int(element.astype(np.int64))
    exact = float(element)
    if not math.isfinite(exact):
        return str(exact)
    short = float(str(element))
    with np.errstate(over="ignore"):
        return short if type(element)(short) == element else exact


def _marked_value(value: dict[str, Any]) -> Any:
    """None if it is no valid mark."""
    if value.keys() == {"_float"}:
        return float(value["_float"]) if value["_float"] in _NOT_FINITE else None
    if value.keys() - {"_shape"} == {"_dtype", "_value"}:
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            return _typed_value(value["_dtype"], value["_value"], value.get("_shape"))
    return None


def _typed_value(name: Any, elements: Any, shape: Any) -> Any:
    if name == "bytes":
        return base64.b64decode(elements, validate=True)
    if name in _SMALL_FLOATS:
        import ml_dtypes

        dtype = np.dtype(getattr(ml_dtypes, name))
    elif _NUMPY_TYPE.fullmatch(name):
        dtype = np.dtype(name)
    else:
        return None
    array = np.array(_mapped(lambda element: _element_from_json(element, dtype.kind), elements), dtype)
    if shape is not None:
        array = array.reshape(shape)
    array.flags.writeable = False  # A change to it would not be stored.
    return array if array.ndim else array[()]


def _mapped(convert: Callable[[Any], Any], nested: Any) -> Any:
    return [_mapped(convert, item) for item in nested] if isinstance(nested, list) else convert(nested)


def _element_from_json(element: Any, kind: str) -> Any:
    if kind == "c" and isinstance(element, dict) and element.keys() == {"re", "im"}:
        return complex(_element_from_json(element["re"], "f"), _element_from_json(element["im"], "f"))
    if kind in "fV" and (type(element) in (int, float) or element in _NOT_FINITE):
        return float(element)
    if type(element) is {"b": bool, "i": int, "u": int, "m": int, "M": str}.get(kind):
        return element
    if kind == "m" and element == "NaT":
        return element
    raise ValueError(f"{element!r} is no element of the kind {kind!r}")
