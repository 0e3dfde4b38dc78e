"""Everything a user can set for one run, apart from the representation, the task and the readouts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any

from readoutbench.errors import UserError, some, unknown

CHOICES = {
    "size": ("tiny", "default", "full"),
    "precision": ("auto", "fp32", "bf16", "fp16"),
    "renderer": ("mitsuba", "blender"),
    "preset": ("small", "published"),
    "control": ("none", "still"),
}
TYPES: dict[str, tuple[Any, str]] = {
    "pca": (bool, "True or False; the width after PCA is the task's"),
    **dict.fromkeys(("untrained", "curve"), (bool, "True or False")),
    **dict.fromkeys(("grid", "seed", "model_seed"), (int, "a whole number")),
    "criterion": (int | float, "a number"),
    **dict.fromkeys(("layer", "weights", "humans", "device", "protocol", "name", "question"), (str, "text")),
    **dict.fromkeys(("rep_option", "data_option", "humans_option"), (Mapping, "a dictionary")),
}


def several(value: Any) -> list[Any]:
    """One value or many, as a list. NumPy's numbers and arrays become Python's."""
    value = value.tolist() if hasattr(value, "dtype") and hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | range):
        return [one for part in value for one in several(part)]
    return [value]


def _checked(name: str, value: Any, may_be_none: bool) -> Any:
    """The value of a setting, with a NumPy number as Python's. One of the wrong type is refused."""
    if getattr(value, "ndim", 1) == 0:
        value = value.item()
    if value is None and may_be_none:
        return None
    kinds, words = TYPES[name]
    for part in value if name == "layer" else [value]:
        # To Python, True is a whole number too.
        if not isinstance(part, kinds) or isinstance(part, bool) != (kinds is bool):
            raise UserError(f"{name} is {value!r}; give {words}.")
    return value


@dataclass(frozen=True)
class Settings:
    """Each field is a keyword of `readoutbench.run` and an option of the `run` command."""

    data: Any = None  # a name, a folder, FILE.py:FUNCTION or a `Dataset`; None is the task's default
    size: str = "default"
    layer: tuple[str, ...] = ()  # empty for the model's default layer; ("all",) for its main stages
    pca: bool = True
    grid: int | None = None  # cells along each side after pooling; None is the task's default
    weights: str | None = None
    untrained: bool = False
    control: str = "none"  # "still" shows the model an item's last frame in place of every frame
    preset: str = "small"  # the size of a model that is trained here
    humans: str | None = None
    seed: int = 0
    model_seed: int | None = None  # for untrained weights and models trained here; None follows `seed`
    device: str = "auto"
    precision: str = "auto"
    protocol: str = "default"
    renderer: str = "mitsuba"
    criterion: float | None = None  # None is the task's own
    curve: bool = False
    rep_option: Mapping[str, str] = field(default_factory=dict)
    data_option: Mapping[str, str] = field(default_factory=dict)
    humans_option: Mapping[str, str] = field(default_factory=dict)
    name: str | None = None  # for the model, in results; None is `--rep` as it was typed
    question: str | None = None  # the wording, in results and experiments; None is the task's own

    def __post_init__(self) -> None:
        # Python callers pass paths, and one name where several may stand.
        for name in ("data", "weights", "humans"):
            if isinstance(getattr(self, name), PathLike):
                object.__setattr__(self, name, str(getattr(self, name)))
        object.__setattr__(self, "layer", tuple(dict.fromkeys(several(self.layer))))
        for name in TYPES:
            may_be_none = getattr(Settings, name, ()) is None
            object.__setattr__(self, name, _checked(name, getattr(self, name), may_be_none))
        if self.name is not None and not self.name.strip():
            raise UserError("The name is empty; give one, or leave it out.")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown(name, str(getattr(self, name)), choices)
        if self.criterion is not None and not 0 < self.criterion <= 1:
            raise UserError(f"The criterion is {self.criterion}; give a value above 0 and at most 1.")
        if self.grid is not None and not 1 <= self.grid <= 64:
            raise UserError(f"The grid is {self.grid}; give 1 to 64 cells along each side.")
        if min(self.seed, self.weights_seed) < 0 or max(self.seed, self.weights_seed) >= 2**32:
            raise UserError("A seed is out of range; give a whole number from 0 to 2**32 - 1.")
        if self.weights and self.untrained:
            raise UserError("--weights and --untrained contradict each other; give one of them.")

    @classmethod
    def of(cls, **settings: Any) -> Settings:
        """Settings from a user's keywords."""
        names = [one.name for one in fields(cls)]
        for name in settings:
            if name not in names:
                raise unknown("setting", name, names)
        return cls(**settings)

    def changed(self) -> dict[str, Any]:
        """The fields that are not at their defaults."""
        defaults = vars(Settings())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def refuse_data_options(self, dataset: str) -> None:
        """For a dataset that has none, so that one that is given is not passed over in silence."""
        if self.data_option:
            raise UserError(f"{dataset} takes no --data-option; leave out {some(self.data_option)}.")

    @property
    def arithmetic(self) -> str:
        """The precision that a model runs at. `auto` is fp32, until a run finds that bf16 agrees with it."""
        return "fp32" if self.precision == "auto" else self.precision

    @property
    def weights_seed(self) -> int:
        return self.seed if self.model_seed is None else self.model_seed
