"""A static leaderboard, made from results and nothing else."""

from readoutbench.leaderboard.site import build_leaderboard

__all__ = ["build_leaderboard"]
