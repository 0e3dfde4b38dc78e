"""Rewriting a network for the CPU, with no compiler.

One pass is recorded as a graph of torch operations. What does not depend on the image is computed once. Each
convolution and linear map then becomes a single call to oneDNN, which torch ships, with its weights laid out
in advance, and with the normalisation, sum and activation that follow it done in the same call.

These are private operators of torch. `fused` is the one door to them, and checks what it gives.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._guards import TracingContext, tracing
from torch._subclasses import FakeTensorMode
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.node import map_arg

from readoutbench.models.devices import DTYPES, arithmetic

aten = torch.ops.aten
onednn = torch.ops.mkldnn
ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "silu": "swish", "hardswish": "hardswish"}
# Plain attention holds a score for every pair of tokens.
MOST_UNFUSED_TOKENS = 2048
# How far a fused layer may lie from the original, as a share of its length, before it is taken to be wrong.
# In half precision it may also lie a few times as far as the original does under autocast.
TOLERANCE = 1e-3
TIMES_AUTOCAST = 3

Program = Callable[[torch.Tensor], Sequence[torch.Tensor]]


class _StayInTorch(torch.overrides.TorchFunctionMode):
    """Values that leave torch would be recorded as constants."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("numpy", "tolist", "__array__", "__dlpack__"):
            raise NotImplementedError("The network computes outside torch.")
        return func(*args, **kwargs or {})


def _name(node: Node) -> str:
    """A torch operation's name, the same for its in-place form."""
    return str(getattr(node.target, "_opname", "")).removesuffix("_")


def _shape(node: Node) -> tuple[int, ...]:
    return tuple(node.meta["val"].shape)


def _arguments(node: Node) -> dict[str, Any]:
    """A call's arguments by name, with their defaults."""
    schema = node.target._schema.arguments
    given = dict(zip((one.name for one in schema), node.args, strict=False))
    return {one.name: one.default_value for one in schema} | given | dict(node.kwargs)


def _mutates(node: Node) -> bool:
    return hasattr(node.target, "_schema") and bool(node.target._schema.is_mutable)


@dataclass
class _Fused:
    """A convolution or a linear map, and the steps after it that it has absorbed."""

    weight: torch.Tensor
    bias: torch.Tensor
    geometry: tuple[Any, ...]  # a convolution's padding, stride, dilation and groups; empty for a linear map
    steps: list[Node]
    addend: Node | None = None
    activation: tuple[str, list[float], str] = ("none", [], "")

    def scale(self, factor: torch.Tensor, shift: torch.Tensor | float = 0.0) -> None:
        self.weight = self.weight * factor.reshape(-1, *[1] * (self.weight.ndim - 1))
        self.bias = self.bias * factor + shift

    def _normalise(self, given: dict[str, Any], constants: dict[Node, Any]) -> None:
        """Take in a batch norm with these arguments."""
        weight = 1.0 if given["weight"] is None else constants[given["weight"]]
        bias = 0.0 if given["bias"] is None else constants[given["bias"]]
        factor = weight * torch.rsqrt(constants[given["running_var"]] + given["eps"])
        self.scale(factor, bias - constants[given["running_mean"]] * factor)

    def absorb(self, node: Node, constants: dict[Node, Any], dtype: torch.dtype) -> bool:
        """Take in the next step, if one call can do it too."""
        name = _name(node)
        last = self.steps[-1]
        if name not in ("dropout", "batch_norm", "mul", "add", *ACTIVATIONS) or self.activation[0] != "none":
            return False
        given = _arguments(node)
        other = given.get("self") if given.get("other") is last else given.get("other")
        plain = self.addend is None
        if name == "dropout":
            return not given["train"]
        if name in ACTIVATIONS and (plain or (self.geometry and name == "relu")):
            self.activation = (ACTIVATIONS[name], [], given.get("approximate", ""))
            return True
        if name == "batch_norm" and plain and self.geometry and not given["training"]:
            self._normalise(given, constants)
            return True
        if not plain or not isinstance(other, Node) or other is last:
            return False
        # In place, the other operand is overwritten, and something else may be a view of it.
        if _mutates(node) and node.args[0] is other:
            return False
        if name == "mul" and not self.geometry and other in constants and _shape(other) == self.bias.shape:
            self.scale(constants[other])
            return True
        # A transformer's residual stream stays in fp32 under half precision, as it does with autocast.
        summable = self.geometry or dtype == torch.float32
        if name == "add" and summable and given["alpha"] == 1 and _shape(other) == _shape(last):
            self.addend = other
            return True
        return False

    def pack(self, shape: tuple[int, ...], dtype: torch.dtype) -> Callable[..., torch.Tensor]:
        """The one call, for inputs of this shape."""
        geometry = self.geometry
        activation = self.activation
        bias = self.bias.to(dtype)
        if not geometry:
            matrix = onednn._reorder_linear_weight(self.weight.to(dtype), torch.Size(shape[:-1]).numel())

            def linear(x: torch.Tensor, addend: torch.Tensor | None = None) -> torch.Tensor:
                if addend is None:
                    return onednn._linear_pointwise.default(x.to(dtype), matrix, bias, *activation)
                return onednn._linear_pointwise.binary(x, addend.contiguous(), matrix, bias, "add")

            return linear
        kernel = onednn._reorder_convolution_weight(self.weight.to(dtype), *geometry, shape)
        after = None if activation[0] == "none" else activation[0]
        after_sum: tuple[Any, ...] = ("add", None, after, [], None)

        def convolve(
            x: torch.Tensor, addend: torch.Tensor | None = None, spent: bool = False
        ) -> torch.Tensor:
            x = x.to(dtype, memory_format=torch.channels_last)
            if addend is None:
                return onednn._convolution_pointwise.default(x, kernel, bias, *geometry, *activation)
            addend = addend.to(dtype, memory_format=torch.channels_last)
            if spent:
                return onednn._convolution_pointwise_.binary(addend, x, kernel, bias, *geometry, *after_sum)
            return onednn._convolution_pointwise.binary(x, addend, kernel, bias, *geometry, *after_sum)

        return convolve


def _attend(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float) -> torch.Tensor:
    return ((query * scale) @ key.transpose(-1, -2)).softmax(-1) @ value


def _unfuse_attention(node: Node) -> None:
    """In half precision, torch's matrix products go to oneDNN, and its fused attention is the slower."""
    given = _arguments(node)
    special = any(given[key] for key in ("attn_mask", "dropout_p", "is_causal", "enable_gqa"))
    *_, tokens, width = _shape(given["key"])
    if not special and tokens <= MOST_UNFUSED_TOKENS:
        scale = width**-0.5 if given["scale"] is None else given["scale"]
        node.target = _attend
        node.kwargs = {}
        node.args = (given["query"], given["key"], given["value"], scale)


def _constants(traced: GraphModule) -> dict[Node, Any]:
    """The value of each node that does not depend on the input."""
    known: dict[Node, Any] = {}
    for node in traced.graph.nodes:
        if node.op == "get_attr":
            known[node] = getattr(traced, node.target)
        elif node.op == "call_function" and all(one in known for one in node.all_input_nodes):
            known[node] = node.target(*map_arg(node.args, known.get), **map_arg(node.kwargs, known.get))
        elif _mutates(node) and node.args[0] in known:
            raise NotImplementedError("The network writes its input into a tensor that it keeps.")
    return known


def _pair(numbers: Sequence[int]) -> list[int]:
    """For rows and for columns, where one number may stand for both."""
    return [numbers[0], numbers[-1]]


def _start(node: Node, constants: dict[Node, Any]) -> _Fused | None:
    if _name(node) not in ("conv2d", "linear") or node in constants:
        return None
    given = _arguments(node)
    if given["weight"] not in constants or not (given["bias"] is None or given["bias"] in constants):
        return None
    geometry: tuple[Any, ...] = ()
    if _name(node) == "conv2d":
        if isinstance(given["padding"], str) or len(_shape(node)) != 4:
            return None
        geometry = (
            _pair(given["padding"]),
            _pair(given["stride"]),
            _pair(given["dilation"]),
            given["groups"],
        )
    weight = constants[given["weight"]].detach()
    bias = torch.zeros(len(weight)) if given["bias"] is None else constants[given["bias"]].detach()
    return _Fused(weight, bias, geometry, [node])


def _sum_in_place(convolutions: set[Node]) -> None:
    """Let a sum overwrite its addend, where only earlier convolutions read that. They keep no view of it."""
    for call in convolutions:
        source, addend = call.args
        if addend in convolutions and addend is not source:
            others = [user for user in addend.users if user is not call]
            if all(user in convolutions and user < call for user in others):
                call.kwargs = {"spent": True}


def _rewritten(function: Program, example: torch.Tensor, dtype: torch.dtype) -> GraphModule:
    def recorded(pixels: torch.Tensor) -> Any:
        with _StayInTorch():
            return function(pixels)

    # Without this, torch makes a new mode for every tensor that it records, which is half of the work.
    with tracing(TracingContext(FakeTensorMode(allow_fallback_kernels=True))):
        traced = make_fx(recorded, pre_dispatch=True)(example)
    graph = traced.graph
    constants = _constants(traced)
    convolutions = _fuse(graph, constants, dtype)
    _drop_copies(graph, convolutions)
    _sum_in_place(convolutions)
    _fold(traced, constants)
    return GraphModule(traced, graph)


def _fuse(graph: Graph, constants: dict[Node, Any], dtype: torch.dtype) -> set[Node]:
    """Make one call of each convolution or linear map and the steps after it. Returns the convolutions."""
    convolutions: set[Node] = set()
    casts: dict[Node, Node] = {}
    for node in list(graph.nodes):
        if _name(node) == "scaled_dot_product_attention" and dtype != torch.float32:
            _unfuse_attention(node)
        elif node.target is aten.view.default:
            node.target = aten.reshape.default  # the layout in memory is no longer the one recorded
        fused = _start(node, constants)
        if fused is None:
            continue
        while len(fused.steps[-1].users) == 1:
            (following,) = fused.steps[-1].users
            if not fused.absorb(following, constants, dtype):
                break
            fused.steps.append(following)
        source = node.args[0]
        with graph.inserting_before(fused.steps[-1]):
            packed = fused.pack(_shape(source), dtype)
            # Queries, keys and values share one input, which is rounded once.
            if not fused.geometry and dtype != torch.float32 and not any(map(_mutates, source.users)):
                if source not in casts:
                    casts[source] = graph.call_method("to", (source, dtype))
                source = casts[source]
            call = graph.call_function(packed, (source, fused.addend))
        call.meta = fused.steps[-1].meta
        fused.steps[-1].replace_all_uses_with(call)
        for step in reversed(fused.steps):
            graph.erase_node(step)
        if fused.geometry:
            convolutions.add(call)
    return convolutions


def _drop_copies(graph: Graph, convolutions: set[Node]) -> None:
    """A result needs no copy if only convolutions read it: they overwrite nothing that another step reads."""
    for copy in graph.find_nodes(op="call_function", target=aten.clone.default):
        source = copy.args[0]
        is_result = all(user.op == "output" for user in copy.users)
        if is_result and source in convolutions and set(source.users) - {copy} <= convolutions:
            copy.replace_all_uses_with(source)
            graph.erase_node(copy)


def _fold(traced: GraphModule, constants: dict[Node, Any]) -> None:
    """Put each constant's value in place of the steps that compute it."""
    graph = traced.graph
    for node, value in reversed(constants.items()):
        if node.users and isinstance(value, torch.Tensor):
            name = f"folded_{node.name}"
            traced.register_buffer(name, value.detach())
            with graph.inserting_before(node):
                node.replace_all_uses_with(graph.get_attr(name))
        if not node.users:
            graph.erase_node(node)


@torch.no_grad()
def fused(function: Program, shape: torch.Size, precision: str) -> Program | None:
    """A thread-safe `function` for inputs of this shape, or None if none agrees with the original.

    Recording fails on a network whose steps depend on its input's values, and is blind to some side effects.
    """
    # Noise, so that the choice is the same whatever the stimuli are.
    recorded, trial = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    try:
        program = _rewritten(function, recorded, DTYPES[precision])
        exact = function(trial.clone())
        with arithmetic("cpu", precision):
            ours = program(trial.clone())
            rounded = exact if precision == "fp32" else function(trial)
    except Exception:  # whatever recording trips on, the network still runs as it is written
        return None
    for fast, slow, true in zip(ours, rounded, exact, strict=True):
        allowed = TOLERANCE * true.norm() + TIMES_AUTOCAST * (slow - true).norm()
        if fast.shape != true.shape or not (fast - true).norm() <= allowed:
            return None
    return program
