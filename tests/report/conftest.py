import pytest

from tests.report.journals import hostile_folder, replay_into
from tests.support import random_bars, run_trader


@pytest.fixture(scope="session")
def busy_folder(tmp_path_factory):
    """A replay with a few hundred trades. Tests may add reports to it, but leave its journal alone."""
    return replay_into(tmp_path_factory.mktemp("busy"), random_bars(1500), costs={"commission_per_lot": 7})


@pytest.fixture(scope="session")
def hostile(tmp_path_factory):
    return hostile_folder(tmp_path_factory.mktemp("hostile"), random_bars(120))


@pytest.fixture(scope="session")
def evaluation_folder(tmp_path_factory, small_market):
    folder = tmp_path_factory.mktemp("evaluation")
    (folder / "config.toml").write_text("[ddpg]\nupdates = 100\nprobation = false\n")
    options = "--folds", 2, "--seeds", 2, "--workers", 1, "--to", "2022-09-01"
    run_trader("evaluate", small_market.file, *options, "--out", "out", cwd=folder)
    return folder / "out"
