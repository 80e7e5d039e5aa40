"""Layers given their place among the parameters, and their forward and backward steps in a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trader.compute.layers import LEAKY_SLOPE, Activation, Convolution, Dense, Layer, Normalise
from trader.compute.parameters import Layout
from trader.compute.plan import (
    NOTHING,
    ONE,
    PANEL,
    SHARE,
    ActivationCode,
    Job,
    JobCode,
    Op,
    OpCode,
    Plan,
    Span,
    padded,
)
from trader.errors import InputError

# The piecewise linear activations, which the layers' own kernels apply.
_SLOPES = {"linear": 1.0, "relu": 0.0, "leaky_relu": LEAKY_SLOPE}
_SMOOTH = {"sigmoid": ActivationCode.SIGMOID, "tanh": ActivationCode.TANH}


@dataclass(frozen=True)
class _Placed:
    layer: Layer
    name: str
    inputs: int
    outputs: int
    weights: int
    bias: int
    mean: int = 0

    @property
    def activation(self) -> Activation:
        return "linear" if isinstance(self.layer, Normalise) else self.layer.activation

    def op(self, code: OpCode, out: Span, x: Span, y: Span = NOTHING, slope: float = 1.0, shift: int = 0) -> Op:
        op = Op(code, out.start, x.start, y.start, inputs=self.inputs, outputs=self.outputs, a=slope)
        op = op._replace(weights=self.weights + shift, bias=self.bias + shift)
        if not isinstance(layer := self.layer, Convolution):
            return op
        positions = self.outputs // layer.filters
        return op._replace(outputs=positions, window=layer.window, step=layer.step, filters=layer.filters)


@dataclass(frozen=True)
class Trace:
    """Where a forward pass left its values. The backward pass writes over them, all but `output`."""

    inputs: list[Span]
    """Of each layer; a normaliser's entry is its input centred, then standardised."""
    outputs: list[Span]
    unactivated: Span
    output: Span


class Network:
    """A chain of layers. Those of one `group` share a learning rate and Adam's step count."""

    def __init__(
        self, layout: Layout, name: str, layers: Sequence[Layer], inputs: int, side_size: int = 0, group: int = 0
    ) -> None:
        self._layout, self.group = layout, group
        self._layers: list[_Placed] = []
        self.outputs = inputs
        for index, layer in enumerate(layers):
            if isinstance(layer, Normalise) and index:
                raise InputError(f"Layer {name}.{index} normalises, which only the first may do. Move or remove it.")
            joined = side_size if isinstance(layer, Dense) and layer.joined else 0
            self._layers.append(_place(layout, f"{name}.{index}", layer, self.outputs + joined))
            self.outputs = self._layers[-1].outputs

    def initial_values(self, rng: np.random.Generator) -> dict[str, NDArray[Any]]:
        values: dict[str, NDArray[Any]] = {}
        for placed in self._layers:
            layer = placed.layer
            if isinstance(layer, Normalise):
                zeros, ones = np.zeros(placed.inputs), np.ones(placed.inputs)
                tensors = {"scale": ones, "shift": zeros, "mean": zeros, "variance": ones}
            else:
                shape = (placed.inputs, layer.size) if isinstance(layer, Dense) else (layer.window, layer.filters)
                tensors = {
                    "weights": rng.normal(0, layer.init_scale / shape[0] ** 0.5, shape),
                    "bias": np.zeros(shape[1]),
                }
            values |= {f"{placed.name}.{key}": tensor for key, tensor in tensors.items()}
        return values

    def forward(self, plan: Plan, x: Span, side: Span = NOTHING, *, target: bool = False) -> Trace:
        shift = self._layout.section if target else 0
        inputs, outputs, unactivated = [], [], x
        for placed in self._layers:
            if placed.inputs > x.size:
                x = plan.join(x, side)
            out = unactivated = plan.allocate(placed.outputs)
            if isinstance(placed.layer, Normalise):
                both = plan.allocate(2 * x.size)
                op = placed.op(OpCode.NORMALISE, out, x, both.part(x.size), shift=shift)
                plan.ops.append(op._replace(z=both.start, first=self._layout.statistics + placed.mean))
                x = both
            else:
                fused = self._is_fused(placed)
                code = OpCode.DENSE if isinstance(placed.layer, Dense) else OpCode.CONVOLVE
                plan.ops.append(placed.op(code, out, x, slope=_SLOPES[placed.activation] if fused else 1, shift=shift))
                if not fused:
                    out = _activation(plan, OpCode.ACTIVATE, placed.activation, out)
            inputs.append(x)
            outputs.append(out)
            x = out
        return Trace(inputs, outputs, unactivated, x)

    def backward(
        self,
        plan: Plan,
        trace: Trace,
        error: Span,
        *,
        learn: bool = True,
        wanted: Span = NOTHING,
        saturation_penalty: float = 0.0,
    ) -> Span:
        """Pass the output's error back, stepping the weights if `learn`. Returns the error at the `wanted` inputs."""
        for index, placed in reversed(list(enumerate(self._layers))):
            x = trace.inputs[index]
            if not self._is_fused(placed):
                error = _activation(plan, OpCode.ACTIVATE_BACK, placed.activation, error, trace.outputs[index])
            if saturation_penalty and placed is self._layers[-1]:
                error = plan.multiply(trace.unactivated, SHARE, 2 * saturation_penalty, plus=error)
            if learn:
                self._step(plan, placed, x, error)
            earlier = self._layers[index - 1] if index else None
            inputs = Span(0, earlier.outputs) if earlier else wanted
            if not inputs.size:
                return NOTHING
            fused = earlier is not None and self._is_fused(earlier)
            out = x.part(0, inputs.size) if fused else plan.allocate(inputs.size)
            code = OpCode.DENSE_BACK if isinstance(placed.layer, Dense) else OpCode.CONVOLVE_BACK
            slope = _SLOPES[earlier.activation] if earlier and fused else 1.0
            op = placed.op(code, out, error, x.part(inputs.start), slope)
            plan.ops.append(op._replace(first=inputs.start, inputs=inputs.size))
            error = out
        return error

    def track_statistics(self, plan: Plan, trace: Trace) -> None:
        """Move the normaliser's mean and variance toward the batch's."""
        if not self._layers or not isinstance((placed := self._layers[0]).layer, Normalise):
            return
        size, mean = placed.inputs, self._layout.statistics + placed.mean
        centred = trace.inputs[0].part(0, size)
        with plan.scratch():
            shares = plan.multiply(centred, SHARE)
            sums, squares = plan.keep(shares), plan.keep(plan.multiply(shares, centred))
        plan.jobs += [
            Job(JobCode.STATISTICS, mean + i, min(PANEL, size - i), squares + i, sums + i, 0, mean + padded(size) + i)
            for i in range(0, size, PANEL)
        ]

    def _is_fused(self, placed: _Placed) -> bool:
        """Whether the neighbouring products apply its activation, and its derivative, on the way."""
        return placed.activation == "linear" or (placed.activation in _SLOPES and placed is not self._layers[-1])

    def _step(self, plan: Plan, placed: _Placed, x: Span, error: Span) -> None:
        layer, group = placed.layer, self.group
        with plan.scratch():
            if isinstance(layer, Dense):
                panels, errors = plan.keep(x, as_panels=True), plan.keep(error)
                job = Job(JobCode.PANEL, 0, layer.size, error=errors, group=group, decay=layer.decay, lasso=layer.lasso)
                plan.jobs += [
                    job._replace(weights=placed.weights + i * layer.size, x=panels + i) for i in range(0, x.size, PANEL)
                ]
                plan.sum_kept(JobCode.VECTOR, Span(errors, error.size), placed.bias, group)
            elif isinstance(layer, Convolution):
                gradient, totals = plan.allocate(layer.window * layer.filters), plan.allocate(layer.filters)
                plan.ops.append(placed.op(OpCode.CONVOLVE_GRADIENT, gradient, x, error))
                plan.ops.append(placed.op(OpCode.CONVOLVE_GRADIENT, totals, ONE, error)._replace(window=1, step=0))
                plan.sum_over_batch(JobCode.VECTOR, gradient, placed.weights, group, layer.decay)
                plan.sum_over_batch(JobCode.VECTOR, totals, placed.bias, group)
            else:
                standard = x.part(error.size, error.size)
                plan.sum_over_batch(JobCode.VECTOR, plan.multiply(error, standard), placed.weights, group)
                plan.sum_over_batch(JobCode.VECTOR, error, placed.bias, group)


def _activation(plan: Plan, code: OpCode, activation: Activation, x: Span, y: Span = ONE) -> Span:
    return plan.each(code, x, y, first=_SMOOTH.get(activation, ActivationCode.LEAKY), a=_SLOPES.get(activation, 0.0))


def _place(layout: Layout, name: str, layer: Layer, inputs: int) -> _Placed:
    if isinstance(layer, Dense):
        weights = layout.add_weights(f"{name}.weights", (inputs, layer.size), in_panels=True)
        return _Placed(layer, name, inputs, layer.size, weights, layout.add_weights(f"{name}.bias", (layer.size,)))
    if isinstance(layer, Convolution):
        if layer.window > inputs:
            raise InputError(f"Layer {name} has a window of {layer.window} over {inputs} inputs. Make it smaller.")
        floats = padded(layer.window, layer.step) * layer.filters
        weights = layout.add_weights(f"{name}.weights", (layer.window, layer.filters), floats=floats)
        outputs = ((inputs - layer.window) // layer.step + 1) * layer.filters
        return _Placed(layer, name, inputs, outputs, weights, layout.add_weights(f"{name}.bias", (layer.filters,)))
    scale, shift = (layout.add_weights(f"{name}.{key}", (inputs,)) for key in ("scale", "shift"))
    mean, _ = (layout.add_statistic(f"{name}.{key}", inputs) for key in ("mean", "variance"))
    return _Placed(layer, name, inputs, inputs, scale, shift, mean)
