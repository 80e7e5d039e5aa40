"""The models in a daemon's folder: the current one of each symbol, the first, and a bounded history."""

import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from trader.agents.model_file import Model
from trader.errors import InputError
from trader.files import write_atomically
from trader.market.bars import DAY_SECONDS, iso_time


class ModelStore:
    """One symbol's models. Only the daemon changes the current one; others leave it an `incoming` one."""

    def __init__(self, state_folder: Path, symbol: str) -> None:
        self.symbol = symbol
        self.folder = state_folder / "models" / quote(symbol, safe="").replace(".", "%2E")
        self.current = self.folder / "current.safetensors"
        self.first = self.folder / "first.safetensors"
        self.incoming = self.folder / "incoming.safetensors"

    @classmethod
    def all_in(cls, state_folder: Path) -> list[ModelStore]:
        return [cls(state_folder, unquote(path.name)) for path in sorted(state_folder.glob("models/*/"))]

    def history(self) -> dict[int, Path]:
        """Earlier models by their number, oldest first."""
        return {int(path.stem): path for path in sorted(self.folder.glob("[0-9]*.safetensors"))}

    def listing(self) -> Iterator[dict[str, object]]:
        for number, path in [(0, self.first), *self.history().items(), ("current", self.current)]:
            try:
                info = Model.load(path).info
                preset, learned_to = info.preset, iso_time(info.trained_to)
            except InputError:
                preset, learned_to = "damaged", ""
            yield {
                "symbol": self.symbol,
                "number": number,
                "preset": preset,
                "learned_to": learned_to,
                "path": str(path),
            }

    def seed(self, model: Model) -> None:
        """Store the model that trading begins with, unless an earlier start has."""
        for path in (self.first, self.current):
            if not path.exists():
                model.save(path)

    def save(self, model: Model, kept: int, *, archive: bool = False) -> None:
        """Replace the current model. The one replaced joins the history once a day, or if asked."""
        history = self.history()
        newest = max(history, default=0)
        if self.current.exists() and (
            archive or not history or time.time() - history[newest].stat().st_mtime >= DAY_SECONDS
        ):
            write_atomically(self.folder / f"{newest + 1:06}.safetensors", self.current.read_bytes())
        model.save(self.current)
        for path in list(self.history().values())[:-kept]:
            path.unlink()

    def install(self, source: Path) -> Model:
        """Leave a model for the daemon, which takes it up within seconds or at its next start."""
        model = Model.load(source)
        model.require(self.symbol, Model.load(self.first).info.timeframe, source)
        model.save(self.incoming)
        return model

    def roll_back(self, number: int | None) -> Model:
        """Install an earlier model; 0 is the first. By default, the newest that no rollback has used or passed."""
        choices, record = {0: self.first, **self.history()}, self.folder / "passed.txt"
        passed = set(map(int, record.read_text().split())) if record.exists() else set()
        if number is None:
            number = max(choices.keys() - passed, default=0)
        if number not in choices:
            raise InputError(f"{self.symbol} has no model number {number}. `trader models` lists them.")
        model = self.install(choices[number])
        # The model that is replaced will take the next number.
        passed = {each for each in choices if each in passed or each >= number} | {max(choices) + 1}
        write_atomically(record, " ".join(map(str, sorted(passed))).encode())
        return model
