"""Trains with checkpoints, then resumes from one and gets the same losses, bit for bit. Usage: checkpoint STORE"""

import random
import sys
from typing import Any

import torch

import tstore
from tstore.torch import load_state_dict, save_state_dict

STEPS = 60
STEPS_PER_SAVE = 20
WORDS = 1000


class Run:
    """A model with a frozen, tied embedding learns which word follows which."""

    def __init__(self) -> None:
        embedding, head = torch.nn.Embedding(WORDS, 512), torch.nn.Linear(512, WORDS, bias=False)
        head.weight = embedding.weight.requires_grad_(False)
        middle = [torch.nn.Linear(512, 64), torch.nn.ReLU(), torch.nn.Dropout(0.1), torch.nn.Linear(64, 512)]
        self.model = torch.nn.Sequential(embedding, *middle, head)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=3e-3)
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, milestones=[30, 50])
        self.step = 0

    def train_one_step(self) -> float:
        words = torch.tensor(random.choices(range(50), k=64))
        loss = torch.nn.functional.cross_entropy(self.model(words), (7 * words + 1) % WORDS)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.scheduler.step()
        self.step += 1
        return float(loss.item())

    def state_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in ("model", "optimizer", "scheduler")}
        return {**parts, "step": self.step, "random": {"torch": torch.get_rng_state(), "python": random.getstate()}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in ("model", "optimizer", "scheduler"):
            getattr(self, name).load_state_dict(state[name])
        self.step = state["step"]
        torch.set_rng_state(state["random"]["torch"])
        random.setstate(state["random"]["python"])


def main(path: str) -> None:
    with tstore.open(path, "x") as store:
        run, losses = Run(), []
        while run.step < STEPS:
            losses.append(run.train_one_step())
            if run.step % STEPS_PER_SAVE == 0:
                save_state_dict(store, run.state_dict(), f"step-{run.step}", prefix="run/", keep_last=2)
        changed = [entry.name for entry in store.diff("step-40", "step-60")]
        print(f"the loss fell from {losses[0]:.2f} to {losses[-1]:.2f}; the last save wrote {len(changed)} tensors")

    with tstore.open(path) as store:
        resumed = Run()
        resumed.load_state_dict(load_state_dict(store, "step-40", prefix="run/"))
        again = [resumed.train_one_step() for _ in range(resumed.step, STEPS)]
        if again != losses[40:]:
            sys.exit("the resumed run went another way")
        print(f"resumed from one of {list(store.tags())}: the same {len(again)} losses, bit for bit")


if __name__ == "__main__":
    main(sys.argv[1])
