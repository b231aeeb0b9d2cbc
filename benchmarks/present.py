"""Results as Markdown tables and as a chart."""

import textwrap
from pathlib import Path
from typing import Any

from .measure import OURS


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _spread(figure: dict[str, float]) -> str:
    return f"{_number(figure['median'])} ({_number(figure['low'])} to {_number(figure['high'])})"


def _table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def targets(contests: list[dict[str, Any]]) -> str:
    rows = []
    for contest in contests:
        for target in contest["targets"]:
            subject = "" if target["subject"] == OURS else f"{target['subject']} "
            what = subject + (
                f"over {target['base']}" if target["base"] else f"in {contest['unit']}"
            )
            most, least = target["at_most"], target["at_least"]
            bound = f"≥ {least:g}" if most is None else f"≤ {most:g}"
            verdict = "met" if target["met"] else "**missed**"
            rows.append([contest["title"], what, _spread(target), bound, verdict])
    return _table(["Work", "Measure", "Result", "Target", ""], rows)


def figures(contests: list[dict[str, Any]]) -> str:
    rows = [
        [f"{contest['title']} ({contest['unit']})" if not index else "", name, _spread(figure)]
        for contest in contests
        for index, (name, figure) in enumerate(contest["figures"].items())
    ]
    return _table(["Work", "Contender", "Median (quartiles)"], rows)


def leaks(matrix: dict[str, dict[str, bool | None]]) -> str:
    words = {True: "ok", False: "fails", None: "n/a"}
    rows = [
        [peer, *(words[held] for held in cases.values()), str(sum(map(bool, cases.values())))]
        for peer, cases in matrix.items()
    ]
    return _table(["", *next(iter(matrix.values())), "Held"], rows)


def chart(contests: list[dict[str, Any]], path: Path) -> None:
    """One panel for each contest between us and a peer."""
    from matplotlib.figure import Figure

    peers = {"subprocess", "asyncio", "killpg and waiting", "uvloop", "bash -c"}
    shown = [it for it in contests if peers & it["figures"].keys()]
    if not shown:
        return
    shown.sort(key=lambda it: -len(it["figures"]))
    heights = [len(it["figures"]) for it in shown[::2]]
    figure = Figure(figsize=(13, 0.24 * sum(heights) + 0.6 * len(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights)
    for index, contest in enumerate(shown):
        axes = figure.add_subplot(grid[index])
        names, spreads = list(contest["figures"]), list(contest["figures"].values())
        medians = [it["median"] for it in spreads]
        errors = [
            [it["median"] - it["low"] for it in spreads],
            [it["high"] - it["median"] for it in spreads],
        ]
        colours = ["#1f6feb" if name.startswith(OURS) else "#aab2bb" for name in names]
        bars = axes.barh(names, medians, xerr=errors, color=colours)
        axes.bar_label(bars, list(map(_number, medians)), padding=3)
        better = "more" if contest["unit"].endswith("a second") else "less"
        title = textwrap.fill(contest["title"], 48)
        axes.set_title(f"{title}\n{contest['unit']}; {better} is better", loc="left", fontsize=10)
        axes.invert_yaxis()
        axes.margins(x=0.15)
        axes.set_xticks([])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=90)
