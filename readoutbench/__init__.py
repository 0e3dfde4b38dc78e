"""What a minimal readout gets from a model's features, and how human-like that is."""

from importlib import import_module
from typing import Any

# Names load on first use, so that importing the package costs nothing.
_HOMES = {
    "Batch": "protocols",
    "Dataset": "stimuli",
    "Item": "stimuli",
    "Result": "results",
    "Settings": "settings",
    "Tokens": "protocols",
    "UserError": "errors",
    "build_leaderboard": "leaderboard",
    "check": "models.conformance",
    "draw_figures": "operations",
    "estimate": "costs",
    "export_data": "export",
    "extract": "export",
    "fetch_data": "operations",
    "from_torch": "models.torch_image",
    "list_cache": "housekeeping",
    "list_data": "registry",
    "list_layers": "operations",
    "list_reps": "registry",
    "list_tasks": "registry",
    "load_result": "results",
    "new_plugin": "models.scaffold",
    "prune_cache": "housekeeping",
    "run": "pipeline",
    "score": "operations",
    "search": "operations",
    "show_data": "preview",
    "sweep": "sweeps",
    "train": "operations",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'readoutbench' has no attribute {name!r}")
    return getattr(import_module(f"readoutbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
