"""What a result's model is called, and whether two results are seeds of one model.

A *mark* makes it another model than others of its name, such as `untrained` or a weights file.
A *tag* says how the same model was read in an unusual way, such as `no PCA`.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePath

from readoutbench.cache import digest
from readoutbench.results import Result

SETTINGS_OF_THE_TEST = {
    "data",
    "size",
    "humans",
    "protocol",
    "renderer",
    "data_option",
    "humans_option",
    "question",
}
SETTINGS_OF_THE_RUN = {"device", "curve", "seed", "model_seed"}
SETTINGS_WITH_OWN_WORDS = {
    "name",
    "weights",
    "untrained",
    "control",
    "layer",
    "pca",
    "grid",
    "precision",
    "rep_option",
}
SETTLED_BY_A_RUN = ("layer", "grid", "precision")
NOT_OPTIONS = SETTINGS_OF_THE_TEST | SETTINGS_OF_THE_RUN | SETTINGS_WITH_OWN_WORDS


def weights_words(result: Result) -> str:
    return str(result.origin.get("weights", "not stated"))


def weights_seed(result: Result) -> int | None:
    """The seed of weights that are random or were trained here. Other weights have none."""
    origin = result.origin
    if "seed" in origin:
        return origin["seed"]
    if isinstance(origin.get("training"), dict):
        return origin["training"].get("seed")
    if result.run.settings.get("untrained"):
        return result.run.settings.get("model_seed", result.seed)
    return None


def is_control(result: Result) -> bool:
    """Whether the model has learnt nothing, or was kept from seeing something, by design."""
    settings = result.run.settings
    return bool(settings.get("untrained") or settings.get("control")) or weights_words(result) == "none"


def control(result: Result) -> str:
    """What `--control` kept from the model, such as `still`, or nothing."""
    return str(result.run.settings.get("control") or "")


def marks(result: Result) -> tuple[str, ...]:
    settings = result.run.settings
    found = []
    file = PurePath(str(settings.get("weights", "")))
    if settings.get("untrained"):
        found.append("untrained")
    elif not settings.get("name") and file.stem not in result.rep:
        found.append(file.name)
    if control(result):
        found.append(control(result))
    return tuple(found)


def layers_tried(result: Result) -> list[str]:
    """With those that were dropped early, which may differ from seed to seed."""
    return sorted({*result.layers, *result.dropped_layers})


def reading(result: Result) -> dict[str, str]:
    """How a model was read, each part in the words that a row shows."""
    settings = result.run.settings
    layers = layers_tried(result) or [str(result.layer)]
    options = [f"{name}={value}" for name, value in settings.get("rep_option", {}).items()]
    options += [f"{name} {value}" for name, value in settings.items() if name not in NOT_OPTIONS]
    precision = str(result.provenance.get("precision", "fp32"))
    return {
        "layer": f"best of {len(layers)} layers" if len(layers) > 1 else f"layer {layers[0]}",
        "pca": "no PCA" if settings.get("pca") is False else "",
        "grid": f"grid {result.grid}" if result.grid else "",
        "precision": "" if precision == "fp32" else precision,
        "options": ", ".join(sorted(options)),
    }


def tags(result: Result) -> tuple[str, ...]:
    # A run settles these by itself, so they are worth a tag only where the user chose them.
    unchosen = set(SETTLED_BY_A_RUN) - result.run.settings.keys()
    return tuple(words for part, words in reading(result).items() if words and part not in unchosen)


def qualified(name: str, words: Sequence[str]) -> str:
    return f"{name} ({', '.join(words)})" if words else name


def model_name(result: Result) -> str:
    """Such as `resnet50 (untrained, no PCA)`."""
    return qualified(result.rep, [*marks(result), *tags(result)])


def is_still_control_of(still: Result, moving: Result) -> bool:
    """Whether two results differ in `--control still` alone, their seeds and devices aside."""

    def how(result: Result) -> tuple[object, ...]:
        aside = {"control", *SETTINGS_OF_THE_RUN}
        settings = {name: value for name, value in result.run.settings.items() if name not in aside}
        return result.rep, weights_words(result), result.readout.name, settings

    return control(still) == "still" and not control(moving) and how(still) == how(moving)


def identity(result: Result) -> str:
    """A key that is the same for every seed of one model, read in one way."""
    origin = result.origin
    if weights_seed(result) is None:
        weights = [weights_words(result), origin.get("weights_sha256"), origin.get("fingerprint")]
    else:
        # Each seed has weights of its own, so the way that they were made stands for them.
        training = origin.get("training")
        training = training if isinstance(training, dict) else {}
        weights = [result.run.settings.get("weights"), *map(training.get, ("data", "size", "preset"))]
    how = reading(result)
    if "precision" not in result.run.settings:
        how["precision"] = ""  # a run lowers it only where the features agree
    return digest(result.rep, marks(result), weights, layers_tried(result), how)
