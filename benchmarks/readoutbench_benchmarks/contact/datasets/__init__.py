"""The providers of the contact datasets. Their parts are imported when used."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from readoutbench.datasets import Dataset
from readoutbench.errors import UserError
from readoutbench.settings import Settings

BOTH = ("contact", "contact-prediction")
PHYSION = """@article{bear2021physion,
  title = {Physion: Evaluating Physical Prediction from Vision in Humans and Machines},
  author = {Bear, Daniel M. and Wang, Elias and Mrowca, Damian and Binder, Felix J. and others},
  journal = {arXiv preprint arXiv:2106.08261},
  year = {2021}
}"""


def _generated(name: str, make: Callable[[str, str], Dataset], settings: Settings) -> Dataset:
    """`make(size, renderer)`, or its test stimuli with the search's training and validation stimuli."""
    if dict(settings.data_option) not in ({}, {"train": "search"}):
        raise UserError(f"The only --data-option of `{name}` is train=search; leave out the others.")
    dataset = make(settings.size, settings.renderer)
    return _with_search_trials(dataset) if settings.data_option else dataset


def _with_search_trials(dataset: Dataset) -> Dataset:
    import pandas as pd

    if not dataset.search:  # it is searched on its own trials
        return dataset
    trials = dataset.search()
    test = set(dataset.ids("test"))
    return replace(
        dataset,
        table=pd.concat([trials.table, dataset.table[dataset.table["split"] == "test"]], ignore_index=True),
        source=lambda name: (dataset if name in test else trials).source(name),
        ranked=dataset.ranked and trials.ranked,
        conditions={**dataset.conditions, "train": "search"},
        unlabelled=dataset.for_training,
    )


class CloseCalls:
    """Generated 150 ms clips in which red overlaps yellow, touching or not; needs no download"""

    tasks = ("contact",)
    name = "close-calls"
    description = (
        "Generated clips of 150 ms. Each ends with the red object overlapping the yellow one in the "
        "picture, so only depth, shadow and support tell whether they touch."
    )

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.contact.datasets.close_calls import dataset

        return _generated(self.name, dataset.clips, settings)

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        from readoutbench_benchmarks.contact.datasets.close_calls import dataset

        return dataset.costs(settings.size)


class Simulated:
    """Generated rigid-body videos in seven scenarios; needs no download"""

    tasks = ("contact",)
    name = "simulated"
    description = (
        "Generated videos of rigid bodies in seven scenarios, such as dominoes, drops and collisions. They "
        "imitate Physion, but their scores do not compare with Physion's."
    )

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.contact.datasets.simulated import dataset

        return _generated(self.name, dataset.videos, settings)

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        from readoutbench_benchmarks.contact.datasets.simulated import dataset

        return dataset.costs(settings.size, dataset.SIZES)


class SimulatedOpenings:
    """Generated rigid-body videos in seven scenarios; needs no download"""

    tasks = ("contact-prediction",)
    name = "simulated"
    description = (
        "The openings of generated videos of rigid bodies in seven scenarios, such as dominoes, drops and "
        "collisions. Each stops before the outcome."
    )

    def load(self, settings: Settings) -> Dataset:
        from readoutbench_benchmarks.contact.datasets.simulated import dataset

        return _generated(self.name, dataset.openings, settings)

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        from readoutbench_benchmarks.contact.datasets.simulated import dataset

        return dataset.costs(settings.size, dataset.PREDICTION_SIZES)


class PhysionV1:
    """Physion (Bear et al., 2021), with people's predictions"""

    tasks = BOTH
    name = "physion-v1"
    citations = (PHYSION,)
    description = (
        "Physion's simulated videos in eight scenarios, cloth included. People watched the opening of each "
        "test video, and said whether the two marked objects would touch."
    )
    people: tuple[str, ...] = ("contact-prediction",)

    def load(self, settings: Settings, videos: bool = True) -> Dataset:
        from readoutbench_benchmarks.contact.datasets import physion

        return physion.load(self.name, settings, videos)

    def labels(self, settings: Settings) -> Dataset:
        return self.load(settings, videos=False)

    def fetch(self, settings: Settings, agree: Callable[[str], bool]) -> None:
        from readoutbench_benchmarks.contact.datasets import physion

        physion.fetch(self.name, settings, agree)

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        from readoutbench_benchmarks.contact.datasets import physion

        return physion.estimate(self.name, settings)


class PhysionV15(PhysionV1):
    """Physion v1.5, as the official evaluator has it"""

    name = "physion-v1.5"
    description = (
        "The second release of Physion's simulated videos, in seven scenarios, as its official evaluator "
        "has it."
    )
    people = ()


def read_folder(settings: Settings, videos: bool = True, predicting: bool = False) -> Dataset:
    """A copy of Physion, or a lab's own videos. Without `videos`, the test labels are enough."""
    from readoutbench_benchmarks.contact.datasets import lab, physion

    folder = Path(settings.data).expanduser()
    if not folder.is_dir():
        raise UserError(f"{settings.data} is a file; give --data the folder that holds the videos.")
    release = physion.recognise(folder)
    if release:
        return physion.load(release, settings, videos)
    return lab.load(folder, settings, videos, predicting)
