"""What every preset's training does with its job: describe the model, and find unfinished work."""

import hashlib
from typing import Any

from trader.agents.model_file import Model, ModelInfo
from trader.agents.protocol import TrainingJob
from trader.errors import InputError
from trader.market.bars import COLUMNS
from trader.settings import Settings


def model_info(job: TrainingJob, settings: Settings, state: dict[str, Any], summary: str = "") -> ModelInfo:
    return ModelInfo(
        preset=job.preset,
        symbol=job.terms.spec.name,
        timeframe=job.bars.timeframe,
        trained_from=job.bars.time.item(job.bars.count_before(job.start_time)),
        trained_to=job.bars.time.item(-1),
        seed=job.seed,
        settings=settings.model_dump(mode="json"),
        state=state,
        summary=summary,
    )


def fingerprint(job: TrainingJob, settings: Settings) -> str:
    """The same for jobs that give the same model."""
    terms, first = job.terms, job.bars.count_before(job.start_time)
    parts = settings, terms.spec, terms.account, terms.costs, job.risk, job.seed, job.keep, first
    digest = hashlib.sha256(repr(parts).encode())
    for column in COLUMNS:
        digest.update(getattr(job.bars, column).tobytes())
    return digest.hexdigest()


def unfinished_work(job: TrainingJob, job_fingerprint: str) -> Model | None:
    """What was saved at `job.resume_path` with that fingerprint as its state's `job`."""
    if not (job.resume_path and job.resume_path.exists()):
        return None
    try:
        saved = Model.load(job.resume_path)
    except InputError:  # Only unfinished work was in it, and that is done again.
        return None
    return saved if saved.info.state.get("job") == job_fingerprint else None
