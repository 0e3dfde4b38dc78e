"""Making a result from an evaluation: names, the command that repeats it, and provenance.

Results get shared, so nothing here keeps a path that leads out of the working folder.
"""

from __future__ import annotations

import platform
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

from readoutbench.cache import package_version
from readoutbench.results import Evaluation, Result
from readoutbench.settings import Settings
from readoutbench.stimuli import Dataset

PACKAGES = ("readoutbench", "numpy", "scipy", "torch", "timm", "transformers", "mujoco", "mitsuba", "av")


def shareable(text: str) -> str:
    """A name or path, with a path from outside the working folder cut to its last part."""
    prefix, colon, rest = text.partition(":")
    if colon and len(prefix) > 1 and prefix.isalnum():
        return f"{prefix}:{shareable(rest)}"
    path = Path(text)
    return path.name if path.is_absolute() or text.startswith("~") or ".." in path.parts else text


def rep_name(rep: Any) -> str:
    return (
        shareable(str(rep)) if isinstance(rep, str | Path) else str(getattr(rep, "name", type(rep).__name__))
    )


def command(words: list[str], settings: Settings) -> str:
    """The words, then each setting that is not its default."""
    words = ["readoutbench", *words]
    for field in fields(settings):
        value, option = getattr(settings, field.name), field.name.replace("_", "-")
        if value == getattr(Settings(), field.name):
            continue
        if isinstance(value, bool):
            words.append(f"--{option}" if value else f"--no-{option}")
        elif field.name.endswith("_option"):
            words += [
                word for key in value for word in (f"--{option}", f"{key}={shareable(str(value[key]))}")
            ]
        else:
            several = value if isinstance(value, tuple) else [value]
            words += [word for one in several for word in (f"--{option}", shareable(str(one)))]
    return shlex.join(words)


def make_result(
    evaluation: Evaluation, dataset: Dataset, settings: Settings, provenance: dict[str, Any], **identity: Any
) -> Result:
    """`identity` gives the result's `rep`, `task`, `task_version` and `command`, and any other field."""
    ratios = {
        name: value / ceiling.value
        for name, ceiling in evaluation.ceilings.items()
        if name in evaluation.metrics
        and (value := evaluation.metrics[name].value) is not None
        and ceiling.value is not None
        and ceiling.value > 0
    }
    packages = {"python": platform.python_version()} | {name: package_version(name) for name in PACKAGES}
    seeds = {"readout": settings.seed, "model": settings.weights_seed}
    notes = list(dict.fromkeys([*dataset.notes, *evaluation.notes]))
    return Result(
        **dict(evaluation.model_copy(update={"notes": notes})),
        **identity,
        data=dataset.name,
        data_version=dataset.version,
        conditions=dict(dataset.conditions),
        ranked=dataset.ranked,
        protocol=settings.protocol,
        seed=settings.seed,
        ratios=ratios,
        provenance={"packages": packages, "precision": settings.precision, "seeds": seeds, **provenance},
    )
