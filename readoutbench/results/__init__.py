"""The result record: small, self-contained, and all that a comparison or a leaderboard reads."""

from readoutbench.results.evaluation import Chart, Evaluation
from readoutbench.results.fitting import ReadoutRecord, Rung, Search
from readoutbench.results.loading import load_result
from readoutbench.results.result import FORMAT, Result
from readoutbench.results.run import Run
from readoutbench.results.scores import Estimate, Metric, Record, Statistic
from readoutbench.results.seen import Seen

__all__ = [
    "FORMAT",
    "Chart",
    "Estimate",
    "Evaluation",
    "Metric",
    "ReadoutRecord",
    "Record",
    "Result",
    "Run",
    "Rung",
    "Search",
    "Seen",
    "Statistic",
    "load_result",
]
