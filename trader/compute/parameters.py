"""Where each tensor lies in the one buffer of parameters, and its layout there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trader.compute.plan import PANEL, padded
from trader.errors import InputError

Floats = NDArray[np.float32]

SECTIONS = ("online", "target", "adam_mean", "adam_square")
_PAGE_FLOATS = 1024


@dataclass(frozen=True)
class _Tensor:
    offset: int
    shape: tuple[int, ...]
    in_panels: bool

    def read(self, section: Floats) -> Floats:
        if not self.in_panels:
            return section[self.offset :][: np.prod(self.shape)].reshape(self.shape).copy()
        inputs, outputs = self.shape
        return self._panels(section).reshape(-1, outputs)[:inputs].copy()

    def write(self, section: Floats, values: NDArray[Any]) -> None:
        if not self.in_panels:
            section[self.offset :][: values.size] = values.ravel()
            return
        inputs, outputs = self.shape
        self._panels(section)[:] = np.pad(values, ((0, padded(inputs) - inputs), (0, 0))).reshape(-1, PANEL, outputs)

    def _panels(self, section: Floats) -> Floats:
        inputs, outputs = self.shape
        return section[self.offset :][: padded(inputs) * outputs].reshape(-1, outputs, PANEL).transpose(0, 2, 1)


class Layout:
    """Four equal sections (trained weights, targets, Adam's two moments), then statistics, then one meter."""

    def __init__(self) -> None:
        self._weights: dict[str, _Tensor] = {}
        self._statistics: dict[str, _Tensor] = {}
        self._weight_floats = self._statistic_floats = 0

    def add_weights(self, name: str, shape: tuple[int, ...], *, in_panels: bool = False, floats: int = 0) -> int:
        """Returns the offset within a section. Zeros follow the tensor, up to `floats` in all."""
        offset = self._weight_floats
        self._weights[name] = _Tensor(offset, shape, in_panels)
        self._weight_floats += padded(shape[0]) * shape[1] if in_panels else padded(max(floats, int(np.prod(shape))))
        return offset

    def add_statistic(self, name: str, size: int) -> int:
        """Returns the offset from `statistics`."""
        offset = self._statistic_floats
        self._statistics[name] = _Tensor(offset, (size,), in_panels=False)
        self._statistic_floats += padded(size)
        return offset

    @property
    def section(self) -> int:
        """Floats in a section. Each starts a quarter page further on, so that they do not fight over cache sets."""
        return padded(self._weight_floats, _PAGE_FLOATS) + _PAGE_FLOATS // 4

    @property
    def statistics(self) -> int:
        return len(SECTIONS) * self.section

    @property
    def meter(self) -> int:
        return self.statistics + self._statistic_floats

    @property
    def floats(self) -> int:
        return self.meter + PANEL

    def unpack(self, flat: Floats) -> dict[str, Floats]:
        """Named tensors that do not depend on the device."""
        return {key: tensor.read(flat[start:]) for key, start, tensor in self._entries()}

    def pack(self, tensors: Mapping[str, NDArray[Any]]) -> Floats:
        """The reverse, with names and shapes checked."""
        entries = self._entries()
        for key in sorted(tensors.keys() ^ {key for key, _, _ in entries}):
            problem = "has an extra tensor" if key in tensors else "lacks the tensor"
            raise InputError(f"The model {problem} {key}: it was made for other networks. Train a new one.")
        flat = np.zeros(self.floats, np.float32)
        for key, start, tensor in entries:
            if tensors[key].shape != tensor.shape:
                raise InputError(
                    f"The model's {key} has the shape {tensors[key].shape}, but these networks need {tensor.shape}."
                    " Train a new one."
                )
            tensor.write(flat[start:], tensors[key])
        return flat

    def fresh(self, initial: Mapping[str, NDArray[Any]]) -> Floats:
        """Targets equal to the weights, and Adam at rest."""
        flat = np.zeros(self.floats, np.float32)
        for key, start, tensor in self._entries():
            section, name = key.split(".", 1)
            if not section.startswith("adam"):
                tensor.write(flat[start:], initial[name])
        return flat

    def _entries(self) -> list[tuple[str, int, _Tensor]]:
        weights = [
            (f"{section}.{name}", index * self.section, tensor)
            for index, section in enumerate(SECTIONS)
            for name, tensor in self._weights.items()
        ]
        return weights + [(f"statistics.{name}", self.statistics, tensor) for name, tensor in self._statistics.items()]
