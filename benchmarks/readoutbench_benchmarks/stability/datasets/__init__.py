"""The providers of the stability datasets. Their parts are imported when used."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError, some
from readoutbench.settings import Settings

LERER = """@inproceedings{lerer2016learning,
  title = {Learning Physical Intuition of Block Towers by Example},
  author = {Lerer, Adam and Gross, Sam and Fergus, Rob},
  booktitle = {International Conference on Machine Learning},
  year = {2016}
}"""
SCHULZE_BUSCHOFF = """@article{schulzebuschoff2025visual,
  title = {Visual cognition in multimodal large language models},
  author = {Schulze Buschoff, Luca M. and Akata, Elif and Bethge, Matthias and Schulz, Eric},
  journal = {Nature Machine Intelligence},
  year = {2025},
  doi = {10.1038/s42256-024-00963-y}
}"""


def _refuse_options(settings: Settings) -> None:
    if settings.data_option:
        raise UserError(f"Towers take no --data-option, and got {some(settings.data_option)}; leave it out.")


class Towers:
    """Generated towers of 2 to 4 cubes; needs no download"""

    tasks = ("stability",)
    description = "Generated pictures of two to four stacked cubes. Half of the towers of each height fall."

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.stability.datasets import towers

        _refuse_options(settings)
        return towers.load(settings)


class LererTowers:
    """100 photographs of towers, each judged by 107 people (Schulze Buschoff et al., 2025)"""

    tasks = ("stability",)
    description = (
        "Photographs of real towers of blocks. Each of the 100 test photographs was judged by 107 people."
    )
    people = tasks
    citations = (LERER, SCHULZE_BUSCHOFF)

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.stability.datasets import lerer

        _refuse_options(settings)
        return lerer.load(settings)

    def labels(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.stability.datasets import lerer

        _refuse_options(settings)
        return lerer.labels(settings)

    def fetch(self, settings: Settings, agree: Callable[[str], bool]) -> None:
        from readoutbench_benchmarks.stability.datasets import lerer

        lerer.fetch()

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        from readoutbench_benchmarks.stability.datasets import lerer

        return dict.fromkeys(("download_bytes", "disk_bytes"), lerer.bytes_to_fetch())
