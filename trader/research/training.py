"""Trains whichever agent the config names."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from trader.agents.ddpg.settings import WIDE, DdpgSettings
from trader.agents.model_file import Model
from trader.agents.protocol import Progress, TrainingJob, no_progress
from trader.compute.device import select_device
from trader.errors import InputError
from trader.market.bars import Bars
from trader.market.profile import DataProfile
from trader.market.symbols import SymbolSpec
from trader.trading.config import TradingConfig
from trader.trading.markets import Market


def train(
    config: TradingConfig,
    spec: SymbolSpec,
    bars: Bars,
    *,
    start_time: int = 0,
    keep: Literal["best", "last"] = "best",
    progress: Progress = no_progress,
    resume_path: Path | None = None,
) -> Model:
    """Train `config.preset` with `config.seed` on the bars from `start_time`; earlier ones serve as warm-up."""
    select_device(config.device)
    terms = config.terms(spec)
    job = TrainingJob(config.preset, bars, terms, config.risk, start_time, config.seed, keep, progress, resume_path)
    model = _train_preset(config, job)
    profile = DataProfile.of(bars.between(start_time, None)).model_dump(mode="json")
    return replace(model, info=model.info.model_copy(update={"profile": profile}))


def train_to_file(
    config: TradingConfig,
    market: Market,
    path: Path,
    start_time: int,
    keep: Literal["best", "last"],
    progress: Progress,
) -> Model:
    """Train and save. Unfinished work is kept beside `path`, and the same job carries on from it."""
    if path.is_dir() or (path.exists() and path.suffix != ".safetensors" and not _is_model(path)):
        raise InputError(f"{path} is there already, and is not a model. Name another file with --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    resume_path = path.with_name(f"{path.name}.resume")
    model = train(
        config, market.spec, market.bars, start_time=start_time, keep=keep, progress=progress, resume_path=resume_path
    )
    model.save(path)
    resume_path.unlink(missing_ok=True)
    return model


def _train_preset(config: TradingConfig, job: TrainingJob) -> Model:
    if config.preset == "article":
        from trader.research import article_training

        return article_training.train(job, config)
    if config.preset == "cem":
        from trader.agents.cem import training as cem_training

        return cem_training.train(job, config.cem)
    from trader.agents.ddpg import training

    defaults = WIDE if config.preset == "wide" else {}
    return training.train(job, DdpgSettings(**defaults | config.ddpg.model_dump(exclude_unset=True)))


def _is_model(path: Path) -> bool:
    try:
        Model.load(path)
    except InputError:
        return False
    return True
