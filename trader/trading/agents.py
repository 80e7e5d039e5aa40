"""Brings a model to life as the agent that it was trained for."""

from trader.agents.model_file import Model
from trader.agents.presets import run_time_settings
from trader.agents.protocol import Agent
from trader.errors import InputError
from trader.rules.terms import Terms
from trader.trading.config import TradingConfig


def load_agent(model: Model, config: TradingConfig, terms: Terms) -> Agent:
    from trader.compute.device import select_device

    select_device(config.device)
    match model.info.preset:
        case "default" | "wide":
            from trader.agents.ddpg.agent import DdpgAgent

            return DdpgAgent(model, run_time_settings(model, config.ddpg, config.ddpg.RUN_TIME), terms, config.risk)
        case "article":
            from trader.agents.article.agent import ArticleAgent

            return ArticleAgent(model, run_time_settings(model, config.article, config.article.RUN_TIME), terms)
        case "cem":
            from trader.agents.cem.agent import CemAgent

            return CemAgent(model, run_time_settings(model, config.cem, config.cem.RUN_TIME), terms)
    raise InputError(f"The model's preset, {model.info.preset!r}, is not known to this release. Upgrade trader.")
