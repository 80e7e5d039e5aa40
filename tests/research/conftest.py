from concurrent.futures import ThreadPoolExecutor

import pytest

from trader.research.fold_job import FoldJob
from trader.research.workers import Workers


@pytest.fixture
def jobs_run(monkeypatch):
    """Runs jobs in this process, which saves starting workers, and lists them."""
    ran, run = [], FoldJob.run
    with ThreadPoolExecutor(1) as executor:
        monkeypatch.setattr(Workers, "_executor", executor)
        monkeypatch.setattr(FoldJob, "run", lambda job: ran.append(job) or run(job))
        yield ran
