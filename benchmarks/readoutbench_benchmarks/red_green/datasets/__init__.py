"""The providers of the red-or-green datasets. Their parts are imported when used."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from readoutbench import Dataset, Settings

SMITH = """@misc{smith_red_green,
  title = {cbmm-project-christmas: scenes, people's answers and simulations for the red-or-green task},
  author = {Smith, Kevin},
  howpublished = {https://github.com/kasmith/cbmm-project-christmas},
  note = {Commit 2543eaf}
}"""


class Bounces:
    """Generated tables, tested on twins that differ only in the ball's heading; needs no download"""

    tasks = ("red-green",)
    description = (
        "Generated clips of a ball that bounces among walls. The test clips come in twins, which share "
        "their last frame and head for different goals, so only motion tells them apart."
    )

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.red_green.datasets import bounces

        settings.refuse_data_options("bounces")
        return bounces.load(settings)


class SmithRedGreen:
    """1,011 moments of 196 scenes, with people's predictions (Smith)"""

    tasks = ("red-green",)
    people = ("red-green",)
    description = (
        "1,011 moments of 196 scenes of a bouncing ball. At each, people predicted which goal it would "
        "reach first."
    )
    citations = (SMITH,)

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.red_green.datasets import smith

        settings.refuse_data_options(smith.NAME)
        return smith.load(settings)

    def labels(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.red_green.datasets import smith

        settings.refuse_data_options(smith.NAME)
        return smith.tested(settings)

    def stimuli(self, settings: Settings) -> Dataset:
        """The people's scenes, without the generated ones that a readout learns from."""
        return self.labels(settings)

    def fetch(self, settings: Settings, agree: Callable[[str], bool]) -> None:
        from readoutbench_benchmarks.red_green.datasets import smith_files

        smith_files.fetch()

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        from readoutbench_benchmarks.red_green.datasets import smith_files

        return dict.fromkeys(("download_bytes", "disk_bytes"), smith_files.bytes_to_fetch())
