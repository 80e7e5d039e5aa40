"""Matrix products on the device, through the dense layer's kernel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trader.compute.device import Device, current_device
from trader.compute.layers import Dense
from trader.compute.network import Network
from trader.compute.parameters import Floats, Layout
from trader.compute.plan import Plan, Span
from trader.compute.runner import Query, Runner

Array = NDArray[Any]


def matrix_product(left: Array, right: Array, bias: Array | None = None, device: Device | None = None) -> Floats:
    """left @ right + bias."""
    return _query(right, bias, device, only_best=False).answer(left)


def best_columns(
    left: Array, right: Array, bias: Array | None = None, device: Device | None = None
) -> NDArray[np.intp]:
    """The first largest column of each row of left @ right + bias, which itself never leaves the device."""
    return _query(right, bias, device, only_best=True).answer(left)[:, 0].astype(np.intp)


def _query(right: Array, bias: Array | None, device: Device | None, *, only_best: bool) -> Query:
    inputs, outputs = right.shape
    layout, plan = Layout(), Plan()
    network = Network(layout, "product", [Dense(size=outputs, activation="linear")], inputs)
    product = network.forward(plan, plan.load(Span(0, inputs))).output
    plan.store(plan.best_index(product) if only_best else product)
    runner = Runner(device or current_device(), layout)
    biases = np.broadcast_to(0.0 if bias is None else bias, outputs)
    runner.write(layout.fresh({"product.0.weights": right, "product.0.bias": biases}))
    return Query(runner, plan, inputs)
