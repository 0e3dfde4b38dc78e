"""Print the speed tables: `python -m benchmarks.speed [PART...]`. Run it on an otherwise idle machine."""

from __future__ import annotations

import argparse
import platform
from importlib import import_module
from typing import Any

from readoutbench.cache import package_version
from readoutbench.prefetch import cores

BESIDE_PEERS = ("extraction", "linear", "official", "search")
ALONE = ("jobs", "scaling")


def comparison(row: dict[str, Any]) -> list[str]:
    if not row.get("peer_s"):
        return [row["work"], row["peer"], "", "", "", f"{row['target']}x", row["agreement"]]
    ratio = row["peer_s"] / row["ours_s"]
    target = f"{row['target']}x, {'met' if ratio >= row['target'] else 'missed'}"
    times = [f"{row['ours_s']:.1f} s", f"{row['peer_s']:.1f} s", f"{ratio:.1f}x"]
    return [row["work"], row["peer"], *times, target, row["agreement"]]


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(BESIDE_PEERS + ALONE)}; all by default")
    parts = parser.parse_args().parts or BESIDE_PEERS + ALONE
    if unknown := set(parts) - {*BESIDE_PEERS, *ALONE}:
        parser.error(f"unknown part: {', '.join(unknown)}")
    versions = f"Python {platform.python_version()}, torch {package_version('torch')}"
    print(f"{cores()} cores, {platform.machine()}, {versions}")
    for names, header, cells in [
        (BESIDE_PEERS, ["Work", "Peer", "Ours", "Peer's", "Ratio", "Target", "Agreement"], comparison),
        (ALONE, ["Work", "Time", "Peak memory", "Target"], list),
    ]:
        if chosen := [name for name in names if name in parts]:
            print()
            print_row(header)
            print_row(["---"] * len(header))
        for name in chosen:
            for row in import_module(f"benchmarks.speed.{name}").measure():
                print_row(cells(row))


if __name__ == "__main__":
    main()
