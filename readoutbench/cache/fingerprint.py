"""A cache key for a live object: its code, its state, and everything that they refer to."""

from __future__ import annotations

import copyreg
import dis
import functools
import hashlib
import site
import sys
import sysconfig
import threading
import types
import uuid
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata, util
from pathlib import Path
from typing import Any

import numpy as np

from readoutbench.cache import file_digest, package_version
from readoutbench.cache.code import code_digest
from readoutbench.cache.named_files import named_content
from readoutbench.progress import say

PLAIN = (type(None), bool, int, float, complex, bytes, type(...), type(NotImplemented), range)
STATELESS = (type(threading.Lock()), type(threading.RLock()), types.MemberDescriptorType)
WRAPPERS = (staticmethod, classmethod, type(functools.cache(len)))
LIBRARY_FOLDERS = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_distributions = functools.cache(metadata.packages_distributions)
_before_running: dict[str, str] = {}


def fingerprint(thing: object, *, training_mode: bool = True) -> str:
    """A key that is the same in any process, and changes with the object's code or state.

    An object that cannot be read gets a new key each time, so it is never served another's features. With
    `training_mode` off, whether torch modules are training or evaluating does not count.
    """
    walk = _Walk(thing, training_mode)
    try:
        walk.add(thing)
    except Exception as error:
        say(f"The model cannot be hashed ({error}), so its features are not reused; give it a fingerprint().")
        return uuid.uuid4().hex
    key = walk.hash.hexdigest()[:32]
    return _before_running.get(key, key)


@contextmanager
def merely_running(thing: object) -> Iterator[None]:
    """What an object does to itself in this block, such as loading its weights, leaves its key as it was."""
    if hasattr(thing, "fingerprint"):
        yield
        return
    before = fingerprint(thing)
    yield
    _before_running[fingerprint(thing)] = before


@functools.cache
def _is_library(module: str) -> bool:
    """Whether a module is installed, and so known by its version. Any other code is read."""
    package = module.partition(".")[0]
    if package == "readoutbench":
        return True
    spec = None if package == "__main__" else _find(package)
    if spec is None:
        return False
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return place in ("built-in", "frozen") or place.startswith(LIBRARY_FOLDERS)


def _find(package: str) -> Any:
    try:
        return util.find_spec(package)
    except (ImportError, ValueError):
        return None


def _source_files(package: str) -> list[Path]:
    spec = None if package == "__main__" else _find(package)
    if spec is None:
        return []
    if not spec.submodule_search_locations:
        return [Path(spec.origin)]
    return sorted(file for folder in spec.submodule_search_locations for file in Path(folder).rglob("*.py"))


@functools.cache
def _release(package: str) -> str:
    if package in sys.stdlib_module_names:
        return sys.version
    if package == "readoutbench":
        return code_digest("readoutbench.models")
    return package_version(package) or str([package_version(n) for n in _distributions().get(package, [])])


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _operands(code: types.CodeType, *operations: str) -> list[str]:
    steps = (step for part in _nested(code) for step in dis.get_instructions(part))
    return sorted({step.argval for step in steps if step.opname in operations})


class _Walk:
    """Feeds an object graph to a hash, depth first."""

    def __init__(self, root: object, training_mode: bool) -> None:
        self.hash = hashlib.sha256()
        self.root = root
        self.training_mode = training_mode
        # Holding each object keeps its id from being given to another.
        self.seen: dict[int, tuple[int, object]] = {}
        self.packages: set[str] = set()
        self.attributes: set[tuple[int, str]] = set()
        # An installed plugin can be edited without a new version number.
        home = type(root).__module__.partition(".")[0]
        if _is_library(home) and hasattr(root, "encode"):
            self.write(code_digest(home) if home not in ("readoutbench", "builtins", "types") else "")

    def write(self, *parts: object) -> None:
        self.hash.update(ascii(parts).encode())

    def add(self, thing: Any) -> None:
        kind = type(thing)
        if kind in PLAIN:
            self.write(thing)
        elif kind is str or isinstance(thing, Path):
            self.write(str(thing), named_content(thing))
        elif kind is tuple:
            self.each("tuple", thing)
        elif kind in (set, frozenset):
            self.each(
                "set", sorted(thing, key=lambda one: repr(one) if type(one) is str else fingerprint(one))
            )
        elif id(thing) in self.seen:
            self.write("again", self.seen[id(thing)][0])
        else:
            self.seen[id(thing)] = (len(self.seen), thing)
            self.first(thing)

    def each(self, label: str, things: Any) -> None:
        things = list(things)
        self.write(label, len(things))
        for thing in things:
            self.add(thing)

    def members(self, members: Mapping[Any, Any]) -> None:
        """A key that is a plain word, as an attribute's name is, names no file."""
        self.write("members", len(members))
        for key, member in list(members.items()):
            if type(key) is str and key.isidentifier():
                self.write(key)
            else:
                self.add(key)
            self.add(member)

    def first(self, thing: Any) -> None:
        torch = sys.modules.get("torch")
        if type(thing) is list:
            self.each("list", thing)
        elif type(thing) in (dict, types.MappingProxyType):
            self.members(thing)
        elif isinstance(thing, types.ModuleType):
            self.module(thing)
        elif isinstance(thing, type):
            self.kind(thing)
        elif isinstance(thing, types.FunctionType):
            self.function(thing)
        elif isinstance(thing, types.CodeType):
            self.write(thing.co_code, thing.co_names, thing.co_varnames, thing.co_exceptiontable)
            self.add(thing.co_consts)
        elif type(thing) in (np.ndarray, np.memmap) and not thing.dtype.hasobject:
            self.write(thing.shape, thing.dtype.descr)
            self.hash.update(np.ascontiguousarray(thing).reshape(-1).view(np.uint8).data)
        elif torch and isinstance(thing, torch.Tensor):
            self.tensor(thing, torch)
        elif torch and isinstance(thing, torch.jit.ScriptModule):
            code = [getattr(part, "code", "") for part in thing.modules()]
            self.add((code, dict(thing.state_dict()), self.training_mode and thing.training))
        elif (
            thing is not self.root and hasattr(type(thing), "fingerprint") and hasattr(type(thing), "encode")
        ):
            self.write(thing.fingerprint())
        elif torch and isinstance(thing, torch.nn.Module):
            state = {name: part for name, part in vars(thing).items() if name != "training"}
            self.add((type(thing), state, self.training_mode and thing.training))
        else:
            self.add(self.parts(thing))

    def tensor(self, tensor: Any, torch: Any) -> None:
        self.write(tuple(tensor.shape), str(tensor.dtype))
        values = tensor.dequantize() if tensor.is_quantized else tensor.detach().to_dense()
        self.hash.update(values.cpu().contiguous().reshape(-1).view(torch.uint8).numpy())

    def parts(self, thing: Any) -> object:
        """What any other object is made of: as a rule, what pickle would save of it."""
        if isinstance(thing, STATELESS):
            return type(thing).__name__
        if isinstance(thing, types.MethodType):
            return thing.__func__, thing.__self__
        if isinstance(thing, property):
            return thing.fget, thing.fset
        if isinstance(thing, functools.cached_property):
            return thing.func
        if isinstance(thing, weakref.ref):
            return thing()
        if isinstance(thing, np.ufunc):
            return thing.__name__, _release("numpy")
        if isinstance(thing, WRAPPERS):
            return type(thing), thing.__wrapped__
        reducer = copyreg.dispatch_table.get(type(thing))
        saved = reducer(thing) if reducer else thing.__reduce_ex__(4)
        if isinstance(saved, str):
            return type(thing), getattr(thing, "__module__", None), saved
        return type(thing), *(list(part) if isinstance(part, Iterator) else part for part in saved)

    def package(self, name: str) -> None:
        """A library's version, or the source of a user's package and of all that it imports."""
        name = name.partition(".")[0]
        if name in self.packages:
            return
        self.packages.add(name)
        if _is_library(name):
            self.write(name, _release(name))
            return
        for file in _source_files(name):
            self.write(file_digest(file))
            if file.suffix == ".py":
                self.imports(compile(file.read_bytes(), file.name, "exec"))

    def imports(self, code: types.CodeType, home: str = "") -> None:
        for name in _operands(code, "IMPORT_NAME"):
            # A relative import names a part of its own package.
            self.package(name if name and _find(name.partition(".")[0]) else home)

    def module(self, module: types.ModuleType) -> None:
        self.write(module.__name__)
        self.package(module.__name__)

    def installed(self, module: str, name: str) -> None:
        self.write(module, name)
        self.package(module)

    def kind(self, kind: type) -> None:
        if _is_library(kind.__module__):
            return self.installed(kind.__module__, kind.__qualname__)
        self.write(kind.__qualname__)
        self.add(kind.__bases__)
        for name, member in vars(kind).items():
            # Python keeps its own notes under such names, and adds some as a class is used.
            if not name.startswith(("__", "_abc_")) or isinstance(member, types.FunctionType):
                self.members({name: member})

    def function(self, function: types.FunctionType) -> None:
        code = function.__code__
        space = function.__globals__
        home = str(space.get("__name__"))
        held = [cell.cell_contents for cell in function.__closure__ or () if cell != types.CellType()]
        if _is_library(home):
            self.installed(home, code.co_qualname)
            # A decorator or a factory from a library may hold the user's function or numbers.
            return self.each("closure", held if "<locals>" in code.co_qualname else [])
        used = {name: space[name] for name in _operands(code, "LOAD_GLOBAL", "LOAD_NAME") if name in space}
        used.pop("__name__", None)
        self.add((code, function.__defaults__, function.__kwdefaults__, vars(function), held, used))
        self.imports(code, space.get("__package__") or "")
        names = sorted({name for part in _nested(code) for name in part.co_names})
        for value in (*used.values(), *held):
            self.reached(value, names)

    def reached(self, module: object, names: list[str]) -> None:
        """The live values that a function may read from a user's module, as in `config.scale`."""
        if isinstance(module, types.ModuleType) and not _is_library(module.__name__):
            for name in names:
                if name in vars(module) and (id(module), name) not in self.attributes:
                    self.attributes.add((id(module), name))
                    self.add(vars(module)[name])
                    self.reached(vars(module)[name], names)
