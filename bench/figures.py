#!/usr/bin/env python3
"""Draws docs/speed.svg and fills in the README's table of figures, from the tables of docs/performance.md.

A figure is the first row under a given heading whose first cell names the workload. The row's last cell is the ratio
to the fastest peer, and its cell in the column "Muster" is in microseconds.
"""
import argparse
import re
import sys
from html import escape
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Choice(NamedTuple):
    heading: str
    workload: str
    label: str
    headline: bool = False  # also in the README's table


class Figure(NamedTuple):
    choice: Choice
    microseconds: float
    ratio: float


ONE_HOST = "Messages on one host"
CHOICES = [
    Choice(ONE_HOST, "pingpong-8B", "8-byte latency", headline=True),
    Choice(ONE_HOST, "pingpong-1M", "1 MiB message", headline=True),
    Choice(ONE_HOST, "stream-8B", "Stream of 8-byte messages"),
    Choice(ONE_HOST, "strided-512K", "Strided 512 KiB message"),
    Choice(ONE_HOST, "deep-queue", "Matching among 10,000 receives"),
    Choice("Collectives", "allreduce-8B", "8-byte Allreduce", headline=True),
    Choice("Collectives", "allreduce-4M", "4 MiB Allreduce"),
    Choice("Collectives", "bcast-1M", "1 MiB Bcast"),
    Choice("Collectives", "alltoall-64K", "64 KiB Alltoall"),
    Choice("One-sided access", "put-8B", "8-byte Put"),
    Choice(ONE_HOST, "launch", "Starting and ending a job", headline=True),
    Choice("TCP", "pingpong-8B", "8-byte latency, TCP on loopback"),
    Choice("The C library", "pingpong-8B", "8-byte latency, from C"),
]

# The background is the page's, so each colour must stand out from both white and black.
INK, FASTER, SLOWER = "#737c87", "#2f81f7", "#d9730d"
WIDTH, LEFT, RIGHT, TOP, PITCH, BAR = 720, 290, 45, 56, 26, 16


def find(page: str, choice: Choice) -> Figure:
    section = page.partition(f"\n## {choice.heading}\n")[2].partition("\n## ")[0]
    for table in re.findall(r"(?m)(?:^\|.*\n?)+", section):
        header, *rows = ([cell.strip(" `*") for cell in line.strip("| ").split("|")] for line in table.splitlines())
        for row in rows:
            if row[0] == choice.workload and "Muster" in header:
                return Figure(choice, float(row[header.index("Muster")].replace(",", "")), float(row[-1]))
    sys.exit(f'docs/performance.md: no table under "## {choice.heading}" has a column Muster and a row {choice.workload}')


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words, quote=False)}</text>'


def chart(figures: list[Figure]) -> str:
    scale = (WIDTH - LEFT - RIGHT) / max(1, *(figure.ratio for figure in figures))
    height, peer = TOP + PITCH * len(figures) + 4, LEFT + scale
    title = "Muster's time as a share of the fastest peer's; shorter is faster"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" '
        f'role="img" font-family="Helvetica, Arial, sans-serif" font-size="14" fill="{INK}">',
        f"<!-- Drawn by bench/figures.py. --><title>{title}</title>",
        text(WIDTH / 2, 18, title, ' text-anchor="middle" font-weight="bold"'),
        text(peer, TOP - 12, "fastest peer", ' text-anchor="middle"'),
        f'<path d="M{peer:.0f} {TOP - 6}V{height}" stroke="{INK}" stroke-dasharray="4 3"/>',
    ]
    for i, (choice, _, ratio) in enumerate(figures):
        y = TOP + i * PITCH
        parts += [
            text(LEFT - 50, y + 13, choice.label, ' text-anchor="end"'),
            f'<rect x="{LEFT}" y="{y}" width="{ratio * scale:.0f}" height="{BAR}" fill="{SLOWER if ratio > 1 else FASTER}"/>',
            text(LEFT - 10, y + 13, f"{ratio:.2f}", ' text-anchor="end" font-weight="bold"'),
        ]
    return "\n".join([*parts, "</svg>\n"])


def duration(microseconds: float) -> str:
    rounded = float(f"{microseconds:.2g}")
    return f"{rounded / 1000:g} ms" if rounded >= 1000 else f"{rounded:g} µs"


def with_table(readme: str, figures: list[Figure]) -> str:
    chosen = [figure for figure in figures if figure.choice.headline]
    rows = [[figure.choice.label for figure in chosen], ["---"] * len(chosen), [duration(figure.microseconds) for figure in chosen]]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    marker = "<!-- `make figures` writes this table. -->\n"
    filled, count = re.subn(re.escape(marker) + r"(\|.*\n)*", marker + table, readme)
    if count != 1:
        sys.exit(f"README.md: expected one line {marker}")
    return filled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a file is out of date")
    args = parser.parse_args()
    page = (ROOT / "docs/performance.md").read_text("utf-8")
    figures = [find(page, choice) for choice in CHOICES]
    readme = (ROOT / "README.md").read_text("utf-8")
    for name, content in {"docs/speed.svg": chart(figures), "README.md": with_table(readme, figures)}.items():
        if not args.check:
            (ROOT / name).write_text(content, "utf-8")
        elif (ROOT / name).read_text("utf-8") != content:
            sys.exit(f"{name} does not follow docs/performance.md: run make figures")


if __name__ == "__main__":
    main()
