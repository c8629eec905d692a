"""Recording NumPy code as ONNX nodes, so that the front end has one implementation.

A `TracedArray` takes an array's place through NumPy's dispatch protocols. ONNX has no complex
arithmetic, so a complex array is a pair of real ones. Every number is a float64, indices too.
Python's control flow, and any value read from `shape`, are fixed when the code is traced.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import NodeProto, TensorProto, helper, numpy_helper

_MAX_INDEX = np.iinfo(np.int64).max


@dataclass
class GraphBuilder:
    """The nodes that have been recorded, and their constants by dtype, shape and content."""

    nodes: list[NodeProto] = field(default_factory=list)
    constants: dict[tuple[Any, ...], TensorProto] = field(default_factory=dict)

    def add_node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Return the output's name. An input is a name, a `RealArray` or a constant."""
        names = [self._get_name(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def add_indices(self, values: Any) -> str:
        return self._add_constant(np.asarray(values, np.int64))

    def _get_name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, RealArray):
            return value.name
        constant = np.asarray(value)
        return self._add_constant(constant if constant.dtype == bool else constant.astype(float))

    def _add_constant(self, constant: np.ndarray) -> str:
        key = (constant.dtype, constant.shape, constant.tobytes())
        if key not in self.constants:
            name = f"constant_{len(self.constants)}"
            self.constants[key] = numpy_helper.from_array(constant, name)
        return self.constants[key].name


class TracedArray(NDArrayOperatorsMixin):
    """The part of `np.ndarray`'s interface that a front end may use."""

    real: Any
    imag: Any
    shape: tuple[int, ...]

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # `a += b` rebinds `a`, since a graph's values are immutable.
        return _apply_rule(
            ufunc if method == "__call__" else getattr(ufunc, method), inputs, options
        )

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> Any:
        return _apply_rule(function, inputs, options)

    def __bool__(self) -> bool:
        raise NotImplementedError("a branch on a signal's values cannot be exported to ONNX")

    def __getitem__(self, key: Any) -> Any:
        return _apply_rule(_index_array, (self, key), {})

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(self.shape[0]))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self: Any) -> Any:
        return np.transpose(self)

    def astype(self, dtype: Any) -> Any:
        """Only floating-point types are supported, and all are float64 in the graph."""
        return self

    def conj(self: Any) -> Any:
        return np.conjugate(self)

    def argmax(self: Any, axis: int) -> Any:
        return np.argmax(self, axis)

    def max(self: Any, axis: int, keepdims: Any = False) -> Any:
        return np.max(self, axis, keepdims=keepdims)

    def mean(self: Any, axis: int, keepdims: Any = False) -> Any:
        return np.mean(self, axis, keepdims=keepdims)

    def sum(self: Any, axis: int, keepdims: Any = False) -> Any:
        return np.sum(self, axis, keepdims=keepdims)


class RealArray(TracedArray):
    """The value `name` in `graph`. `example` is an array of its shape, for one row count."""

    def __init__(self, graph: GraphBuilder, name: str, example: np.ndarray) -> None:
        self.graph, self.name, self.example = graph, name, example
        self.shape, self.real, self.imag = example.shape, self, 0


class ComplexArray(TracedArray):
    def __init__(self, real: Any, imag: Any) -> None:
        if not all(isinstance(part, RealArray) for part in (real, imag)) or (
            real.shape != imag.shape
        ):
            real, imag = _broadcast_arrays(real, imag)
        self.real, self.imag, self.shape = real, imag, real.shape


def _index_array(array: Any, key: Any) -> Any:
    return array[key]


def _apply_rule(function: Any, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    if function in _COMPOSITE_RULES:
        return _COMPOSITE_RULES[function](*inputs, **options)
    leaves: list[Any] = []
    _map_leaves(leaves.append, inputs)
    is_complex = not all(map(_is_real, leaves))
    if function not in (_COMPLEX_RULES if is_complex else _REAL_RULES):
        kind = "complex" if is_complex else "real"
        raise NotImplementedError(f"{function.__name__} of {kind} arrays has no ONNX rule")
    if is_complex:
        return _COMPLEX_RULES[function](*inputs, **options)
    graph = next(leaf.graph for leaf in leaves if isinstance(leaf, RealArray))
    examples = _map_leaves(lambda leaf: getattr(leaf, "example", leaf), inputs)
    with np.errstate(all="ignore"):
        example = np.asarray(function(*examples, **options))
    return RealArray(graph, _REAL_RULES[function](graph, *inputs, **options), example)


def _map_leaves(function: Callable[[Any], Any], values: Any) -> Any:
    if isinstance(values, list | tuple):
        return type(values)(_map_leaves(function, value) for value in values)
    return function(values)


# Rules for real arrays. Each takes the graph and NumPy's arguments, and returns a value's name.


def _build_elementwise_rule(operator: str) -> Callable[..., str]:
    return lambda graph, *inputs: graph.add_node(operator, *inputs)


def _build_reduction_rule(operator: str) -> Callable[..., str]:
    def add_reduction(graph: GraphBuilder, array: Any, axis: int, keepdims: bool = False) -> str:
        return graph.add_node(operator, array, graph.add_indices([axis]), keepdims=int(keepdims))

    return add_reduction


def _add_indexing(graph: GraphBuilder, array: RealArray, key: Any) -> str:
    """Support integers, slices, None, an ellipsis, and one constant array of indices."""
    items, name, axis = key if isinstance(key, tuple) else (key,), array.name, 0
    for item in items:
        if item is Ellipsis:
            axis += array.ndim - sum(other is not None for other in items) + 1
        elif item is None:
            name, axis = graph.add_node("Unsqueeze", name, graph.add_indices([axis])), axis + 1
        elif isinstance(item, slice):
            if item != slice(None):
                step = item.step or 1
                start = item.start if item.start is not None else 0 if step > 0 else -1
                stop = item.stop if item.stop is not None else np.sign(step) * _MAX_INDEX
                bounds = (graph.add_indices([value]) for value in (start, stop, axis, step))
                name = graph.add_node("Slice", name, *bounds)
            axis += 1
        else:
            indices = np.flatnonzero(item) if np.asarray(item).dtype == bool else item
            name = graph.add_node("Gather", name, graph.add_indices(indices), axis=axis)
            axis += np.ndim(indices)
    return name


def _add_argmax(graph: GraphBuilder, array: RealArray, axis: int) -> str:
    indices = graph.add_node("ArgMax", array, axis=axis, keepdims=0)
    return graph.add_node("Cast", indices, to=TensorProto.DOUBLE)


def _add_gather(graph: GraphBuilder, array: RealArray, indices: RealArray, axis: int) -> str:
    integers = graph.add_node("Cast", indices, to=TensorProto.INT64)
    return graph.add_node("GatherElements", array, integers, axis=axis)


def _add_arctan(graph: GraphBuilder, array: RealArray) -> str:
    """ONNX Runtime has this operator for float32 only."""
    angle = graph.add_node("Atan", graph.add_node("Cast", array, to=TensorProto.FLOAT))
    return graph.add_node("Cast", angle, to=TensorProto.DOUBLE)


def _add_zeros(graph: GraphBuilder, array: RealArray) -> str:
    zero = numpy_helper.from_array(np.zeros(1))
    return graph.add_node("ConstantOfShape", graph.add_node("Shape", array), value=zero)


_ELEMENTWISE_OPERATORS = {
    np.absolute: "Abs",
    np.add: "Add",
    np.bitwise_and: "And",
    np.cos: "Cos",
    np.divide: "Div",
    np.equal: "Equal",
    np.exp: "Exp",
    np.greater: "Greater",
    np.less: "Less",
    np.log: "Log",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.power: "Pow",
    np.sign: "Sign",
    np.sin: "Sin",
    np.sqrt: "Sqrt",
    np.subtract: "Sub",
    np.where: "Where",
}
_REAL_RULES: dict[Any, Callable[..., str]] = {
    **{key: _build_elementwise_rule(name) for key, name in _ELEMENTWISE_OPERATORS.items()},
    _index_array: _add_indexing,
    np.arctan: _add_arctan,
    np.argmax: _add_argmax,
    np.concatenate: lambda graph, arrays, axis=0: graph.add_node("Concat", *arrays, axis=axis),
    np.conjugate: _build_elementwise_rule("Identity"),
    np.max: _build_reduction_rule("ReduceMax"),
    np.mean: _build_reduction_rule("ReduceMean"),
    np.sum: _build_reduction_rule("ReduceSum"),
    np.take_along_axis: _add_gather,
    np.transpose: _build_elementwise_rule("Transpose"),
    np.zeros_like: _add_zeros,
}


# Rules for complex arrays, in terms of their real and imaginary parts.


def _build_partwise_rule(function: Any, fixed_count: int = 0, operand_count: int = 1) -> Any:
    """`function` is linear in the `operand_count` arguments that follow the first `fixed_count`."""

    def apply_to_parts(*inputs: Any, **options: Any) -> ComplexArray:
        def apply_to_part(part: str) -> Any:
            arguments, operands = list(inputs), slice(fixed_count, fixed_count + operand_count)
            arguments[operands] = _map_leaves(lambda leaf: getattr(leaf, part), inputs[operands])
            return function(*arguments, **options)

        return ComplexArray(apply_to_part("real"), apply_to_part("imag"))

    return apply_to_parts


def _build_product_rule(multiply: Any) -> Any:
    def multiply_parts(left: Any, right: Any) -> ComplexArray:
        if _is_real(left):
            return ComplexArray(multiply(left, right.real), multiply(left, right.imag))
        if _is_real(right):
            return ComplexArray(multiply(left.real, right), multiply(left.imag, right))
        return ComplexArray(
            multiply(left.real, right.real) - multiply(left.imag, right.imag),
            multiply(left.real, right.imag) + multiply(left.imag, right.real),
        )

    return multiply_parts


def _is_real(value: Any) -> bool:
    return isinstance(value, RealArray) if isinstance(value, TracedArray) else np.isrealobj(value)


def _divide_complex(left: Any, right: Any) -> Any:
    if _is_real(right):
        return ComplexArray(left.real / right, left.imag / right)
    return left * (np.conjugate(right) / (right.real**2 + right.imag**2))


def _exponentiate_complex(array: ComplexArray) -> Any:
    return np.exp(array.real) * ComplexArray(np.cos(array.imag), np.sin(array.imag))


def _compute_angle(array: ComplexArray) -> Any:
    principal = np.arctan(array.imag / np.where(array.real == 0, 1e-300, array.real))
    return principal + np.where(array.real < 0, np.where(array.imag < 0, -np.pi, np.pi), 0)


_COMPLEX_RULES: dict[Any, Callable[..., Any]] = {
    **{
        function: _build_partwise_rule(function)
        for function in (
            _index_array,
            np.concatenate,
            np.mean,
            np.negative,
            np.sum,
            np.take_along_axis,
            np.transpose,
        )
    },
    np.absolute: lambda array: np.sqrt(array.real * array.real + array.imag * array.imag),
    np.add: _build_partwise_rule(np.add, 0, 2),
    np.angle: _compute_angle,
    np.conjugate: lambda array: ComplexArray(array.real, -array.imag),
    np.divide: _divide_complex,
    np.equal: lambda left, right: (left.real == right.real) & (left.imag == right.imag),
    np.exp: _exponentiate_complex,
    np.matmul: _build_product_rule(np.matmul),
    np.multiply: _build_product_rule(np.multiply),
    np.subtract: _build_partwise_rule(np.subtract, 0, 2),
    np.where: _build_partwise_rule(np.where, 1, 2),
}


# Rules in terms of other NumPy functions.


def _broadcast_arrays(*arrays: Any) -> list[Any]:
    traced = {array.shape: array.real for array in arrays if isinstance(array, TracedArray)}
    constant_shapes = (np.shape(array) for array in arrays if not isinstance(array, TracedArray))
    constant_zeros = np.zeros(np.broadcast_shapes(*constant_shapes))
    zeros = sum(map(np.zeros_like, traced.values()), constant_zeros)
    return [
        array if isinstance(array, TracedArray) and array.shape == zeros.shape else array + zeros
        for array in arrays
    ]


def _stack_arrays(arrays: Sequence[Any], axis: int = 0, dtype: Any = None) -> Any:
    key = (*[slice(None)] * (axis % (arrays[0].ndim + 1)), None)
    return np.concatenate([array[key] for array in arrays], axis)


def _roll_array(array: Any, shift: int, axis: int) -> Any:
    indices = np.roll(np.arange(array.shape[axis]), shift)
    return array[(*[slice(None)] * (axis % array.ndim), indices)]


def _compute_rfft(signals: RealArray, size: int) -> ComplexArray:
    """Transform `signals` (rows, samples), zero-padded to `size`."""
    graph = signals.graph
    arguments = (signals[..., None], graph.add_indices(size), graph.add_indices(1))
    example = np.fft.rfft(signals.example, size)[..., None].view(float)
    parts = RealArray(graph, graph.add_node("DFT", *arguments, onesided=1), example)
    return ComplexArray(parts[..., 0], parts[..., 1])


_COMPOSITE_RULES: dict[Any, Callable[..., Any]] = {
    np.arcsinh: lambda array: np.sign(array) * np.log(abs(array) + np.sqrt(array * array + 1)),
    np.broadcast_arrays: _broadcast_arrays,
    np.clip: lambda array, low, high: np.minimum(np.maximum(array, low), high),
    np.fft.rfft: _compute_rfft,
    np.outer: lambda left, right: left[:, None] * right[None],
    np.roll: _roll_array,
    np.square: lambda array: array * array,
    np.stack: _stack_arrays,
}
