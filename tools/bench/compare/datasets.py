"""The arrays that are measured: three synthetic and two real."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "hubble_deep_field", "immunohistochemistry", "retina", "rocket")


def _wave() -> Array:
    z, y, x = np.ogrid[:256, :384, :448]
    return np.asarray(np.sin(z / 37) * np.cos(y / 53) * np.sin(x / 71), np.float32)


def field() -> Array:
    wave = _wave()
    return np.asarray(280 + 15 * wave + 0.05 * np.random.default_rng(1).standard_normal(wave.shape, np.float32))


def volume() -> Array:
    return np.asarray(np.random.default_rng(2).poisson(300 + 120 * _wave()), np.uint16)


def rows() -> Array:
    return (0.02 * np.random.default_rng(3).standard_normal((98304, 768), np.float32)).astype(np.float16)


def gpt2() -> Array:
    """The token embeddings, 50257 by 768 in float32."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download("openai-community/gpt2", "model.safetensors"), "numpy") as model:
        return np.array(model.get_tensor("wte.weight"))


def images() -> Array:
    """Photographs cut into tiles of 64 by 64 by 3, each in its eight orientations, shuffled."""
    import skimage.data

    tiles = [
        photo[y : y + 64, x : x + 64]
        for photo in (getattr(skimage.data, name)() for name in PHOTOGRAPHS)
        for y in range(0, photo.shape[0] - 63, 64)
        for x in range(0, photo.shape[1] - 63, 64)
    ]
    turned = np.stack([np.rot90(side, turns) for tile in tiles for side in (tile, tile[::-1]) for turns in range(4)])
    return np.ascontiguousarray(np.random.default_rng(4).permutation(turned))


DATASETS: dict[str, Callable[[], Array]] = {make.__name__: make for make in (field, volume, rows, gpt2, images)}
