"""The rows of the table in docs/speed.md."""

from __future__ import annotations


def show(work: str, measured: str, profile: str) -> None:
    print(f"| {work} | {measured} |\n    Profile: {profile}", flush=True)


def against(ours: float, theirs: float) -> str:
    return f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.2f}x"
