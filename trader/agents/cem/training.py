"""Training: cluster the states, count each cluster's fractals, and learn the table."""

import numpy as np

from trader.agents.cem.agent import standing
from trader.agents.cem.fractals import NONE, accuracy, count_labels, fractal_labels, learn_policy
from trader.agents.cem.settings import CemSettings
from trader.agents.cem.state import WARM_UP_BARS, States
from trader.agents.jobs import model_info
from trader.agents.model_file import Model
from trader.agents.protocol import TrainingJob
from trader.errors import InputError

MIN_BARS = 200
_BARS_A_CLUSTER = 20
_MOST_STATE_VALUES = 200_000_000
_RARE_SIGNALS = 0.01


def train(job: TrainingJob, settings: CemSettings) -> Model:
    """There are no checkpoints to choose from or to resume, so `job.keep` and `job.resume_path` play no part."""
    bars, first = job.bars, max(job.bars.count_before(job.start_time), WARM_UP_BARS)
    count = len(bars) - first - 1
    if count < MIN_BARS:
        raise InputError(
            f"Training needs more than {MIN_BARS} bars after {WARM_UP_BARS} of warm-up, and has {max(count + 1, 0)}. "
            "Use a longer history, or widen --from and --to."
        )
    if count * settings.state_bars * 8 > _MOST_STATE_VALUES:
        raise InputError(
            f"{count:,} states of {settings.state_bars} bars are too many to cluster: their product may be "
            f"{_MOST_STATE_VALUES // 8:,}. Narrow --from and --to, or lower `[cem] state_bars`."
        )
    job.progress(0, 2, "clustering")
    wanted = min(settings.clusters, count // _BARS_A_CLUSTER)
    states, clusters = States.fit(bars, first, wanted, settings, job.seed)
    job.progress(1, 2, "learning the table")
    counts = count_labels(clusters[:-1], fractal_labels(bars[first - 1 :]), len(states.centres))
    policy = learn_policy(counts, settings, settings.iterations, np.random.default_rng(job.seed))
    job.progress(2, 2, "done")

    signals = counts[policy.argmax(axis=1) != NONE].sum() / count
    summary = (
        f"Grouped {count:,} bars into {len(counts)} states. On those same bars the table names "
        f"{accuracy(policy, counts):.1%} of fractals rightly, against {counts.sum(axis=0).max() / count:.1%} for "
        f"always giving the commonest answer, and signals on {signals:.1%}"
        f"{', so it will hardly ever trade' if signals < _RARE_SIGNALS else ''}. {standing(settings)}"
    )
    tensors = {**states._asdict(), "counts": counts, "policy": policy, "unused": np.zeros(len(counts), np.int64)}
    return Model(model_info(job, settings, {}, summary), tensors)
