"""Saves two tagged checkpoints, and loads one layer of the first with no copy. Usage: checkpoint STORE"""

import sys

import torch

import tstore
from tstore.torch import load_state_dict, save_state_dict


def new_model() -> torch.nn.Module:
    return torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 10)).to(torch.bfloat16)


def main(path: str) -> None:
    with tstore.open(path, "x") as store:
        first = new_model()
        save_state_dict(store, first.state_dict(), tag="step-100")
        save_state_dict(store, new_model().state_dict(), tag="step-200")

        layer = load_state_dict(store, "step-100", keys=["0.weight", "0.bias"], zero_copy=True)
        model = new_model()
        model.load_state_dict(layer, strict=False, assign=True)
        torch.testing.assert_close(model.state_dict()["0.weight"], first.state_dict()["0.weight"], rtol=0, atol=0)
        print(f"loaded {list(layer)} from one of {list(store.tags())}")


if __name__ == "__main__":
    main(sys.argv[1])
