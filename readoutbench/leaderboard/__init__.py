"""A static leaderboard, made from results and nothing else."""

from readoutbench.leaderboard.site import build_leaderboard
from readoutbench.pages.result import write_result_page as write_model_page

__all__ = ["build_leaderboard", "write_model_page"]
