"""What a minimal readout gets from a model's features, and how human-like that is."""

import time
from importlib import import_module
from typing import Any

IMPORTED_AT = time.time()

# Names load on first use, so that importing the package costs nothing.
_HOMES = {
    "AmountTask": "evaluation",
    "Batch": "protocols",
    "ChoiceTask": "evaluation",
    "Dataset": "datasets",
    "Item": "datasets",
    "Predictor": "protocols",
    "Problem": "protocols",
    "Result": "results",
    "Settings": "settings",
    "Tokens": "tokens",
    "TorchReadout": "readouts",
    "UserError": "errors",
    "YesNoTask": "evaluation",
    "build_leaderboard": "leaderboard",
    "check": "commands.check",
    "cite": "commands.cite",
    "compare": "commands.compare",
    "draw_figures": "commands.figures",
    "draw_stimuli": "commands.stimuli",
    "encode": "commands.encode",
    "estimate": "commands.estimate",
    "export_data": "commands.export",
    "extract": "commands.extract",
    "fetch_data": "commands.operations",
    "from_torch": "models.wrapping",
    "list_cache": "cache.housekeeping",
    "list_data": "registry.data",
    "list_layers": "commands.operations",
    "list_readouts": "registry",
    "list_reps": "registry",
    "list_tasks": "registry",
    "load_result": "results",
    "new_plugin": "commands.new",
    "prune_cache": "cache.housekeeping",
    "repeat": "commands.repeat",
    "run": "pipeline.flow",
    "score": "commands.operations",
    "search": "commands.operations",
    "show_data": "commands.show",
    "summarise": "commands.summary",
    "sweep": "sweeps",
    "to_frame": "commands.frames",
    "train": "commands.operations",
    "write_experiment": "experiment",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'readoutbench' has no attribute {name!r}")
    return getattr(import_module(f"readoutbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
