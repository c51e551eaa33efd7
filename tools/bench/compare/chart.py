"""Each workload's lead as a bar."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt

from .results import Result

TITLES = {
    "chunked": "chunked, over the fastest compressing peer",
    "mapped": "mapped, over numpy.memmap",
    "cold": "mapped and cold, over numpy.memmap",
}


def draw(results: Sequence[Result], file: Path) -> None:
    plt.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": "tstore"})
    layout = [["chunked", "mapped"], ["cold", "cold"]]
    figure, panels = plt.subplot_mosaic(layout, figsize=(9, 6), height_ratios=[8, 1], layout="constrained")
    for group, title in TITLES.items():
        leads = {result.workload: result.lead for result in results if result.group == group}
        panel = panels[group]
        colours = ["#2a7ab0" if lead >= 1 else "#c8442c" for lead in leads.values()]
        bars = panel.barh(list(leads), [lead - 1 for lead in leads.values()], left=1, color=colours)
        panel.bar_label(bars, [f"{lead:.1f}" for lead in leads.values()], padding=2)
        panel.set_xscale("log", base=2)
        panel.xaxis.set_major_formatter("{x:g}\N{MULTIPLICATION SIGN}")
        panel.set_xlim(0.8 * min([0.7, *leads.values()]), 1.3 * max(leads.values(), default=1))
        panel.set_ylim(len(leads) - 0.4, -0.6)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
        panel.set_title(title)
    figure.savefig(file, metadata={"Date": None} if file.suffix == ".svg" else None)
