"""From bars to numbered market states."""

from typing import NamedTuple, Self

import numpy as np

from trader.agents.article.state import indicators
from trader.agents.cem.settings import CemSettings
from trader.agents.ddpg.state import Rows
from trader.compute.kmeans import fit_kmeans, nearest_centres
from trader.market.bars import Bars, Floats, Ints
from trader.market.indicators import atr

WARM_UP_BARS = 100
_CLIP = 4.0


def typical_range(bars: Bars) -> Floats:
    """ATR(14), kept above zero."""
    return np.maximum(atr(bars.high, bars.low, bars.close), 1e-6 * np.abs(bars.close) + 1e-12)


def bar_features(bars: Bars, settings: CemSettings) -> Floats:
    """A row for each bar."""
    if settings.features == "article":
        return np.column_stack([bars.open - bars.low, bars.high - bars.open, bars.close - bars.open, *indicators(bars)])
    # In ATRs, a shape means the same in calm and wild years. The root spends more clusters on closes near an extreme.
    room = np.abs([bars.high - bars.close, bars.close - bars.low]) / typical_range(bars)
    steps = [np.sign(np.diff(prices, prepend=prices[:1])) for prices in (bars.high, bars.low)]
    return np.column_stack([*np.sqrt(room), *steps])


class States(NamedTuple):
    """The scaling and the centres, both from training bars alone."""

    mean: Floats
    deviation: Floats
    centres: Rows

    @classmethod
    def fit(cls, bars: Bars, first: int, clusters: int, settings: CemSettings, seed: int) -> tuple[Self, Ints]:
        """With the cluster of each bar from `first` on."""
        features = bar_features(bars, settings)
        mean, deviation = features[first:].mean(axis=0), features[first:].std(axis=0)
        deviation[deviation < 1e-12] = 1.0
        clustering = fit_kmeans(scaled_states(features, mean, deviation, settings)[first:], clusters, seed)
        return cls(mean, deviation, clustering.centres), clustering.labels

    def clusters(self, bars: Bars, settings: CemSettings) -> Ints:
        states = scaled_states(bar_features(bars, settings), self.mean, self.deviation, settings)
        return nearest_centres(states, self.centres)


def scaled_states(features: Floats, mean: Floats, deviation: Floats, settings: CemSettings) -> Rows:
    """A row for each bar: its features and those of the bars before it, oldest first."""
    scaled = np.clip((features - mean) / deviation, -_CLIP, _CLIP).astype(np.float32)
    padded, width = np.pad(scaled, ((settings.state_bars - 1, 0), (0, 0))), scaled.shape[1]
    return np.lib.stride_tricks.sliding_window_view(padded.ravel(), settings.state_bars * width)[::width]
