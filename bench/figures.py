#!/usr/bin/env python3
"""Writes docs/speed.svg and the marked tables of README.md and docs/performance.md, from bench/results.

Each file there is the output of sweep.py or compare.py, and `make results` measures them all again.
"""
import argparse
import math
import re
import statistics
import sys
from html import escape
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Row(NamedTuple):
    ours: float  # microseconds
    peers: dict[str, float]
    ratio: float


Run = dict[str, Row]  # by workload

SWEEPS = {
    "go": "Go, 2 ranks",
    "c": "C, 2 ranks",
    "go-crowded": "Go, 8 ranks",
    "c-crowded": "C, 8 ranks",
    "go-tcp": "Go, TCP",
    "c-tcp": "C, TCP",
}
HEADLINES = {
    "pingpong-8B": "8-byte round trip",
    "halo-32K": "Halo of six 32 KiB faces",
    "allreduce-8B": "8-byte Allreduce",
    "bcast-1M": "1 MiB Bcast",
}

# The background is the page's, so each colour must stand out from both white and black.
INK, FASTER, SLOWER = "#737c87", "#2f81f7", "#d9730d"
MARGIN, LABEL, PANEL, TOP, PITCH, BAR = 10, 110, 160, 84, 17, 11
VALUE, REACH = 36, 60  # a panel is its figures, and then bars that reach to either side of the peer's line
FULL_REACH = 4  # the ratio at which a bar ends


def read(name: str) -> Run:
    path = ROOT / f"bench/results/{name}.txt"
    try:
        header, *lines = (line.split() for line in path.read_text("utf-8").splitlines() if line.strip())
        if header[:2] != ["microseconds", "ours"] or header[-1] != "ratio":
            raise ValueError("it does not start with the heading that sweep.py and compare.py print")
        run = {}
        for workload, *cells in lines:
            if workload not in ("mean", "all", "missed:"):  # These start the last line, which is a summary.
                ours, *peers, ratio = map(float, cells)
                # The times have more digits than a very small ratio.
                run[workload] = Row(ours, dict(zip(header[2:-1], peers, strict=True)), ratio or ours / min(peers))
    except (OSError, ValueError) as error:
        sys.exit(f"{path}: {error}")
    return run


def mean(run: Run) -> float:
    return statistics.geometric_mean(row.ratio for row in run.values())


def text(x: float, y: float, words: str, anchor: str = "end", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(words, quote=False)}</text>'


def panel(left: float, title: str, ratios: list[float]) -> list[str]:
    line = left + VALUE + REACH
    parts = [text(line, TOP - 10, title, "middle", ' font-weight="bold"')]
    for i, ratio in enumerate(ratios):
        y, colour = TOP + i * PITCH, SLOWER if ratio > 1 else FASTER
        length = REACH * max(-1, min(1, math.log(ratio, FULL_REACH)))
        parts += [
            text(left + VALUE - 4, y + BAR - 1, f"{ratio:.2f}"),
            f'<rect x="{line + min(length, 0):.1f}" y="{y}" width="{abs(length):.1f}" height="{BAR}" fill="{colour}"/>',
        ]
    return [*parts, f'<path d="M{line:.0f} {TOP - 4}v{PITCH * len(ratios) + 2}" stroke="{INK}"/>']


def chart(go: Run, c: Run) -> str:
    if go.keys() != c.keys():
        sys.exit("bench/results: go.txt and c.txt do not have the same workloads")
    names, column = list(go), LABEL + 2 * PANEL
    half = math.ceil(len(names) / 2)
    width, height = 2 * (column + MARGIN), TOP + PITCH * half + MARGIN
    title = "Muster's time divided by the fastest peer's, on 2 ranks"
    key = (f"Blue bars are faster than the peer and orange ones slower, on a log scale up to {FULL_REACH} times. "
           f"Geometric mean: Go {mean(go):.2f}, C {mean(c):.2f}.")
    parts = [
        (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
         f'role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">'),
        f"<!-- Drawn by bench/figures.py. --><title>{title}</title>",
        text(width / 2, 20, title, "middle", ' font-size="15" font-weight="bold"'),
        text(width / 2, 42, key, "middle"),
    ]
    for left, shown in (MARGIN, names[:half]), (MARGIN + column, names[half:]):
        parts += [text(left + LABEL - 4, TOP + i * PITCH + BAR - 1, name) for i, name in enumerate(shown)]
        parts += panel(left + LABEL, "Go", [go[name].ratio for name in shown])
        parts += panel(left + LABEL + PANEL, "C", [c[name].ratio for name in shown])
    return "\n".join([*parts, "</svg>\n"])


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def figure(microseconds: float, digits: int = 3) -> str:
    return f"{float(f'{microseconds:.{digits}g}'):,g}"


def ratio_in(run: Run, workload: str) -> str:
    if workload not in run:
        return ""
    ratio = run[workload].ratio
    return f"**{ratio:.2f}**" if ratio > 1 else f"{ratio:.2f}"


def summary_table(sweeps: dict[str, Run]) -> str:
    rows = []
    for name, run in sweeps.items():
        worst, workload = max((row.ratio, workload) for workload, row in run.items())
        slower = sum(row.ratio > 1 for row in run.values())
        rows.append([SWEEPS[name], f"{mean(run):.2f}", f"{worst:.2f} ({workload})", f"{slower} of {len(run)}"])
    return table(["Run", "Geometric mean", "Worst ratio", "Slower than the fastest peer in"], rows)


def sweep_table(sweeps: dict[str, Run]) -> str:
    rows = [
        [workload, figure(min(row.peers.values())), figure(row.ours), *(ratio_in(run, workload) for run in sweeps.values())]
        for workload, row in sweeps["go"].items()
    ]
    return table(["Workload", "Peer, µs", "Go, µs", *(SWEEPS[name] for name in sweeps)], rows)


def further_table(go: Run, c: Run) -> str:
    peers = [name.replace("ompi-", "Open MPI ").replace("mpich-", "MPICH ") for name in next(iter(go.values())).peers]
    rows = [
        [workload, *map(figure, [row.ours, *row.peers.values()]), ratio_in(go, workload), ratio_in(c, workload)]
        for workload, row in go.items()
    ]
    return table(["Workload", "Muster, Go", *peers, "Ratio, Go", "Ratio, C"], rows)


def headline_table(go: Run, c: Run) -> str:
    times = {
        "Muster, Go": [go[name].ours for name in HEADLINES],
        "Muster, C": [c[name].ours for name in HEADLINES],
        "Fastest peer": [min(run[name].peers[peer] for run in (go, c) for peer in run[name].peers) for name in HEADLINES],
    }
    return table(["Microseconds", *HEADLINES.values()], [[who, *(figure(t, 2) for t in row)] for who, row in times.items()])


def with_tables(name: str, *tables: str) -> str:
    marker = "<!-- `make figures` writes this table. -->\n"
    first, *rest = re.split(re.escape(marker) + r"(?:\|.*\n)*", (ROOT / name).read_text("utf-8"))
    if len(rest) != len(tables):
        sys.exit(f"{name}: expected {len(tables)} lines {marker}")
    return first + "".join(marker + filled + after for filled, after in zip(tables, rest, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    args = parser.parse_args()
    sweeps = {name: read(name) for name in SWEEPS}
    further = further_table(read("go-further"), read("c-further"))
    files = {
        "docs/speed.svg": chart(sweeps["go"], sweeps["c"]),
        "docs/performance.md": with_tables("docs/performance.md", summary_table(sweeps), sweep_table(sweeps), further),
        "README.md": with_tables("README.md", headline_table(sweeps["go"], sweeps["c"])),
    }
    for name, content in files.items():
        if not args.check:
            (ROOT / name).write_text(content, "utf-8")
        elif (ROOT / name).read_text("utf-8") != content:
            sys.exit(f"{name} does not follow bench/results: run make figures")


if __name__ == "__main__":
    main()
