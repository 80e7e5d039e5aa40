"""The demonstration: a generated market with a known edge, training, and the daemon in paper mode."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from trader.agents.protocol import Progress
from trader.errors import InputError
from trader.market.export import write_bars
from trader.market.generated import generate_market
from trader.market.symbols import built_in_spec
from trader.research.training import train
from trader.service.daemon import run_daemon
from trader.service.settings import ServiceConfig
from trader.service.startup import RunRequest
from trader.trading.markets import Market

UNSEEN_FROM = int(datetime(2023, 7, 1, tzinfo=UTC).timestamp())


def run_demo(folder: Path, progress: Progress, say: Callable[[str], None]) -> Path:
    """Leaves the bars, the model and the daemon's state in `folder`, and returns the state folder."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder with --out, or leave the option out.")
    folder.mkdir(parents=True, exist_ok=True)
    config, spec = ServiceConfig(), built_in_spec("EURUSD")
    bars, _ = generate_market("trend", 0, start="2018-01-01")
    write_bars(bars, folder / "EURUSD_H1_generated.csv", spec.digits)

    model_path, state_dir = folder / "model.safetensors", folder / "state"
    model = train(config, spec, bars.between(None, UNSEEN_FROM), progress=progress)
    model.save(model_path)
    say(model.info.summary)
    say("The daemon now trades the six months that follow, learning as it goes.")
    markets = [Market(spec, bars, generated=True)]
    run_daemon(
        config, RunRequest("paper", state_dir, model_paths=[model_path], markets=markets, start_time=UNSEEN_FROM)
    )
    return state_dir
