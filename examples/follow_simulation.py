"""Prints each step that simulate.c or simulate.f90 appends. Either may start first. Usage: follow_simulation STORE"""

import sys

import numpy as np

import tstore


def main(path: str) -> None:
    store = tstore.open(path, "a")
    print("following", flush=True)
    shown = 0
    while True:
        seen = store.generation  # Before looking, so that a commit made meanwhile ends the wait.
        if "heat" in store:
            heat = store["heat"]
            for step in range(shown, len(heat)):
                plate = heat[step]
                y, x = np.unravel_index(plate.argmax(), plate.shape)
                print(f"step {step}: peak {plate.max():.4f} at y={y} x={x}", flush=True)
                shown += 1
            if shown == heat.attrs["steps"]:
                return
        if not store.wait(seen, timeout=60):
            sys.exit("no step came for a minute")


if __name__ == "__main__":
    main(sys.argv[1])
