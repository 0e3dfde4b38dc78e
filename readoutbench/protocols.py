"""The four kinds of plugin. Any object of the right shape will do, and nothing need inherit from these.

A member with a value or a body here is optional, and that is its default. A plugin's module imports nothing
heavy, and its constructor only stores settings.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from readoutbench.errors import UserError
from readoutbench.tokens import Tokens

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np
    import pandas as pd

    from readoutbench.datasets import Dataset, Item
    from readoutbench.results import Evaluation, Result, Search
    from readoutbench.settings import Settings
    from readoutbench.store import Examples, FeatureFile
    from readoutbench.targets import Target


@dataclass(frozen=True)
class Batch:
    """Inputs to encode, and how. It holds no labels."""

    # By the representation's `needs`: (H, W, 3) uint8 images, (T, H, W, 3) uint8 clips, or scenes at T
    # moments. If the representation has `prepare`, these are what that returned for each input.
    inputs: Sequence[Any]
    layers: tuple[str, ...] = ("output",)
    times: tuple[float, ...] = (0.0,)  # seconds, one for each of the T moments, the same for every input
    grid: int = 1  # pool spatial maps to at most this many cells along each side
    rollout: float = 0.0  # seconds past the last moment that a dynamics model should imagine
    device: str = "cpu"
    precision: str = "fp32"
    even: bool = False  # a few cells fewer than `grid` are better, if their number divides a map's side


class Plugin(Protocol):
    citations: Sequence[str] = ()  # BibTeX entries

    @property
    def given(self) -> Any:
        """The user's own object, without the defaults."""
        return self


class Representation(Plugin, Protocol):
    """Turns stimuli into tokens. You write `needs` and `encode`. Weights load in the first `encode`."""

    needs: Literal["images", "clips", "scenes"]
    layers: Sequence[str] = ("output",)  # the main stages, shallowest first
    all_layers: Sequence[str] = ()  # further names that `--layer` accepts
    layouts: Mapping[str, str] = {}  # for each layer, how its output becomes tokens, in words
    size: int | None = None  # every frame is padded to a square and resized to this side, in pixels
    resizes_itself: bool = False  # if True, frames come as they are, and `size` is only a hint for renderers
    frames: int | None = None  # how many a clip has; they are spread over the item
    min_frames: int | None = None  # for a model that takes any number from this one up, to `frames` if set
    frame_step: float | None = None  # seconds between the frames that a clip or scene model expects
    batch_size: int | Callable[[str], int] = 8  # a method takes the device
    # If set, a token is a set of points with this many numbers each, and a point-wise MLP replaces PCA.
    point_channels: int | None = None
    # A string that changes with anything that shapes the features. Without it, the object is hashed.
    fingerprint: Callable[[], str] | None = None
    # A dictionary for the result, whose `weights` entry says where the weights came from.
    provenance: Callable[[], Mapping[str, Any]] | None = None
    # `with_weights(reference)`: the representation with the checkpoint that `--weights` names.
    with_weights: Callable[[str], Any] | None = None
    # `trained(dataset, settings, report=None)`, for a model that learns here: the representation with its
    # weights in place. It trains only if they are neither given nor cached, and may draw into `report`.
    trained: Callable[..., Any] | None = None
    default_task: str | None = None  # whose stimuli `readoutbench train` uses

    def encode(self, batch: Batch) -> Mapping[str, Tokens | np.ndarray] | Tokens | np.ndarray:
        """Each layer asked for. An array is (batch, tokens, width) or (batch, width)."""

    def prepare(self, one: Any) -> Any:
        """Preprocessing of one input. It runs in reader threads, beside inference."""
        return one

    def download_bytes(self) -> int:
        """What loading the weights would download."""
        return 0

    def ran_as(self) -> str | None:
        """After `encode`: which of several ways to run the model was taken."""
        return None


def never_stop(figures: Sequence[float]) -> bool:
    return False


def _yes_or_no() -> Target:
    from readoutbench.targets import YesNo

    return YesNo()


@dataclass(frozen=True)
class Problem:
    """What a readout is fitted on. It holds no test item."""

    train: Examples
    bags: np.ndarray  # (examples, k) rows of `train`; an example is a yes if any of its rows is
    labels: np.ndarray  # (examples,): true or false, the number of an option, or a standardised amount
    groups: np.ndarray  # (examples,): the independent unit that each belongs to
    validation: Examples
    judge: Callable[[np.ndarray], float]  # the validation rows' predictions to one figure; higher is better
    seed: int = 0
    device: str = "cpu"
    quick: bool = False  # a search wants one fit, and not the mean of several
    stop: Callable[[Sequence[float]], bool] = never_stop  # sees the judge's figures so far
    target: Target = field(default_factory=_yes_or_no)
    recipe: Mapping[str, Any] = field(default_factory=dict)  # the task's changes to `readouts.recipes.Recipe`


@dataclass(frozen=True)
class Predictor:
    """A fitted readout."""

    # Each row's probability of yes, its probability of each option, or its standardised amount.
    predict: Callable[[Examples], np.ndarray]
    parameters: int
    facts: Mapping[str, Any] | None = None  # what fitting chose, for the result
    attend: Callable[[Examples], np.ndarray] | None = None  # (rows, tokens): how much each token counts
    # Where `predict` comes from the mean of several fits: their (fits, rows, outputs), before any squashing.
    each_fit: Callable[[Examples], np.ndarray] | None = None


class Readout(Plugin, Protocol):
    """A small model on frozen features. Any scikit-learn classifier or regressor also serves as one."""

    name: str = ""
    shape: Mapping[str, int | str] = {}  # results share a table only where this agrees

    def fit(self, problem: Problem) -> Predictor: ...


class Provider(Plugin, Protocol):
    """Makes a dataset. You write `load`. The first line of its docstring describes it."""

    tasks: Sequence[str] = ()  # the tasks that it serves; with none named, any that it has the columns for
    name: str = ""  # the dataset's, where that is not the entry point's
    description: str = ""  # a sentence or two on the stimuli and the people, which results keep
    people: Sequence[str] = ()  # the tasks on which it has people's answers; `--task all` runs those

    def load(self, settings: Settings) -> Dataset:
        """Quick when warm, and without torch."""

    def labels(self, settings: Settings) -> Dataset:
        """As much as scoring a table of predictions needs: the test rows, without their stimuli."""
        return self.load(settings)

    def stimuli(self, settings: Settings) -> Dataset:
        """As much as looking at it needs, where `load` would refuse an incomplete copy."""
        return self.load(settings)

    def fetch(self, settings: Settings, agree: Callable[[str], bool]) -> None:
        """Download it. `agree(message)` asks before a large download."""
        raise UserError(f"{settings.data} has nothing to download.")

    def estimate(self, settings: Settings) -> Mapping[str, float]:
        """`seconds`, `disk_bytes` and `download_bytes` still needed to make it."""
        return {}


@dataclass(frozen=True)
class Alignment:
    """How a task brings every representation to one shape."""

    width: int
    over: Literal["tokens", "items"]  # `items` joins an item's tokens into one vector before PCA
    grid: int  # the most cells along each side
    stages: bool = False  # whether a run tries all of a model's main stages, or only its last
    # Further candidates for each stage, unless the user names a layer or a grid: `mean` of its tokens; `cls`.
    poolings: tuple[str, ...] = ()
    even: bool = False  # as in `Batch`, unless the user names a grid
    pca: bool = True  # False where features are taken raw, at their own width
    histories: bool = True  # False keeps a place's moments as separate tokens

    @property
    def joins(self) -> bool:
        """Whether each place's moments become one token. PCA over whole items joins all tokens anyway."""
        return self.histories and self.over == "tokens"


class TaskProtocol(Protocol):
    """One way to measure a task: which frames, which alignment and which readout.

    You write `alignment`, `readouts`, `items` and `evaluate`. The rest is optional.
    """

    alignment: Alignment
    readouts: Sequence[str]  # the names that `evaluate` knows

    def items(self, dataset: Dataset, rep: Representation | None, settings: Settings) -> Sequence[Item]:
        """What to encode. PCA is fitted on `train` items or, if there are none, on any."""

    def evaluate(
        self, dataset: Dataset, features: Mapping[str, FeatureFile], readout: Any, settings: Settings
    ) -> Evaluation:
        """Fit the readout on each layer, choose a layer without the test split, and score it."""

    any_readout: bool = False  # whether `evaluate` takes a `Readout` too
    # `shortlist(dataset, features, settings)`: the layers that are worth finishing, from their features of
    # some of the training items and all the validation ones. Without it, every layer is finished.
    shortlist: Callable[..., Sequence[str]] | None = None

    def default_readouts(self, settings: Settings) -> Sequence[str]:
        """Those that a run reports when the user names none."""
        return self.readouts

    def checked(self, dataset: Dataset, settings: Settings) -> Dataset:
        """Any dataset, made ready for this task or refused."""
        return dataset

    def read_features(self, path: Path, dataset: Dataset, settings: Settings) -> Path | None:
        """A feature file converted from another tool's, or None if `path` needs no converting."""
        return None

    def search(self, dataset: Dataset, settings: Settings) -> Search:
        """The smallest readout that solves the idealised representation."""
        raise UserError("This task has no search under this protocol.")

    def score(self, path: Path, settings: Settings) -> tuple[Dataset, Evaluation]:
        """Score a table of predictions from elsewhere."""
        raise UserError("This task does not score tables of predictions; use `run` with a feature file.")


class Task(Plugin, TaskProtocol, Protocol):
    """A question, which is its docstring's first line, and its default protocol.

    You write `version` and the four members of a `TaskProtocol`; `YesNoTask` has those built in. A task that
    brings its own datasets, or reads folders, is a `Provider` too: give it `load`.
    """

    version: str

    name: str = ""  # by default, the entry point's
    prompt: str = ""  # the question as a participant reads it
    needs_question: bool = False  # whether it has no wording but the user's `--question`
    datasets: Mapping[str, str] = {}  # those that its `load` knows: name to description
    default_data: str | None = None  # by default, the first of `datasets`
    protocols: Mapping[str, TaskProtocol] = {}  # other ways to measure it, by their names for `--protocol`

    def fingerprint(self) -> str:
        """A string that changes with any code outside the task's package that shapes its scores."""
        return ""

    def trials(self, dataset: Dataset, settings: Settings) -> pd.DataFrame:
        """What a person is shown: `id`, `split`, `label`, `scenario`, `stimuli`, `frames` and `fps`.

        `stimuli` is a tuple of one or two ids, side by side, and `frames` a range.
        """
        table = dataset.table.reindex(columns=["id", "split", "label", "scenario", "n_frames", "fps"])
        frames = [range(int(count)) for count in table.pop("n_frames").fillna(1)]
        return table.assign(stimuli=[(name,) for name in table["id"]], frames=frames)

    def frame_facts(self, stimulus: Mapping[str, Any], frame: int) -> Sequence[str]:
        """Words that `data show` writes below one frame, given the stimulus's row of the table."""
        return ()

    def figures(self, result: Result, folder: Path) -> list[Path]:
        """Draw the task's own figures, and return their paths."""
        return []
