"""A model on disk: one safetensors file, with what it was trained on and a checksum."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import Field

from trader.errors import InputError
from trader.files import write_atomically
from trader.market.bars import Timeframe
from trader.settings import Settings

MODEL_FORMAT = 1


class ModelInfo(Settings):
    preset: str
    symbol: str
    timeframe: Timeframe
    trained_from: int
    """The opening time of the first bar used in training."""
    trained_to: int
    """The opening time of the last bar that shaped the weights or their choice, online learning included."""
    seed: int
    settings: dict[str, Any]
    """The agent's settings."""
    state: dict[str, Any] = Field(default_factory=dict)
    """The agent's own running state, such as its evidence."""
    summary: str = ""
    """A few plain sentences on how training went."""
    profile: dict[str, Any] = Field(default_factory=dict)
    """What the training bars were like, to warn of unlike ones."""


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    tensors: dict[str, NDArray[Any]]

    def save(self, path: Path) -> None:
        tensors = {name: np.asarray(tensor, order="C") for name, tensor in self.tensors.items()}
        info = self.info.model_dump_json()
        metadata = {"format": str(MODEL_FORMAT), "info": info, "sha256": _checksum(f"{MODEL_FORMAT}{info}", tensors)}
        write_atomically(path, safetensors.numpy.save(tensors, metadata))

    @classmethod
    def load(cls, path: Path) -> Model:
        if not path.is_file():
            raise InputError(f"There is no model at {path}. Make one with `trader train FILE --out {path}`.")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                metadata = file.metadata() or {}
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
            if int(metadata["format"]) > MODEL_FORMAT:
                raise InputError(f"{path} has model format {metadata['format']}, from a later release. Upgrade trader.")
            if metadata["sha256"] != _checksum(metadata["format"] + metadata["info"], tensors):
                raise ValueError("its checksum does not match")
            return cls(ModelInfo(**json.loads(metadata["info"])), tensors)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} is damaged, or is not a trader model ({error}). "
                "Restore a copy (in a state folder, with `trader rollback`) or train again."
            ) from error

    def require(self, symbol: str, timeframe: Timeframe, name: object) -> None:
        """Refuse a market that this model, known to the user as `name`, was not trained on."""
        if (self.info.symbol, self.info.timeframe) != (symbol, timeframe):
            raise InputError(
                f"{name} was trained on {self.info.symbol} {self.info.timeframe}, not {symbol} {timeframe}. "
                "Use a model for this market, or correct the symbol with --symbol."
            )


def _checksum(metadata: str, tensors: dict[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(metadata.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tensor.dtype}{tensor.shape}".encode())
        digest.update(tensor.tobytes())
    return digest.hexdigest()
