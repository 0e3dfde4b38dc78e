"""The providers of the sameness datasets. Their parts are imported when used."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from readoutbench.datasets import Dataset
from readoutbench.settings import Settings


class Polycubes:
    """Generated Shepard-Metzler objects; needs no download"""

    tasks = ("sameness",)
    description = (
        "Generated chains of cubes, like Shepard and Metzler's. In each pair, one is a turned copy of the "
        "other or of its mirror image. No person has seen them."
    )

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.sameness.datasets import polycubes

        return polycubes.load(settings)

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        return {
            "seconds": 2 if settings.size == "tiny" else 15,
            "disk_bytes": 12e3 * len(self.load(settings).table),
        }


class GanisKievit:
    """96 pictures and 54 people's response times (Ganis and Kievit, 2015)"""

    tasks = ("sameness",)
    description = (
        "The 96 pairs of block figures of a mental rotation experiment, turned by 0 to 150 degrees in "
        "depth, with the response times of 54 people."
    )
    people = tasks
    citations = (
        """@article{ganis2015,
  author = {Ganis, Giorgio and Kievit, Rogier A.},
  title = {A New Set of Three-Dimensional Shapes for Investigating Mental Rotation Processes: Validation Data
    and Stimulus Set},
  journal = {Journal of Open Psychology Data},
  volume = {3},
  year = {2015},
  doi = {10.5334/jopd.ai}
}""",
    )

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.sameness.datasets import ganis_kievit

        return ganis_kievit.load(settings)

    def fetch(self, settings: Settings, agree: Callable[[str], bool]) -> None:
        from readoutbench_benchmarks.sameness.datasets import ganis_kievit

        ganis_kievit.fetch()

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        from readoutbench_benchmarks.sameness.datasets import ganis_kievit

        download = sum(one.size for one in ganis_kievit.needed())
        return {"seconds": 25, "disk_bytes": download + 10e6, "download_bytes": download}


class JostJansen:
    """480 turned figures and 41 people's response times (Jost and Jansen, 2020)"""

    tasks = ("sameness",)
    description = (
        "The 480 turned block figures of a mental rotation experiment, with the response times of 41 "
        "people. They matched each figure to one of two mirror images."
    )
    people = tasks
    citations = (
        r"""@article{jost2020,
  author = {Jost, Leonardo and Jansen, Petra},
  title = {A novel approach to analyzing all trials in chronometric mental rotation and description of a
    flexible extended library of stimuli},
  journal = {Spatial Cognition \& Computation},
  year = {2020},
  doi = {10.1080/13875868.2020.1754833}
}""",
    )

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.sameness.datasets import jost_jansen

        return jost_jansen.load(settings)

    def fetch(self, settings: Settings, agree: Callable[[str], bool]) -> None:
        from readoutbench_benchmarks.sameness.datasets import jost_jansen

        jost_jansen.fetch()

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        from readoutbench_benchmarks.sameness.datasets import jost_jansen

        download = sum(one.size for one in jost_jansen.needed())
        return {"seconds": 15, "disk_bytes": 2 * download, "download_bytes": download}
