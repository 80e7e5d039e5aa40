"""Real processes: the command, its local workers, and a Dask cluster."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from tests.research.small import write_inputs
from tests.support import run_trader, start_trader, trader_json, wait_for
from trader.research.evaluation import load_evaluation

EVALUATE = "evaluate", "EURUSD_H1.csv", "--out"
LONGER = {"count": 3000, "evaluate": {"folds": 4, "seeds": 2}, "ddpg": {"updates": 100}}


def finished_jobs(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("jobs/*.safetensors")}


def outcome(folder):
    return (folder / "evaluation.json").read_text(), (folder / "curves.csv").read_text()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"tcp://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    write_inputs(folder, **LONGER)
    printed = trader_json(*EVALUATE, "out", "--workers", 1, cwd=folder)
    assert printed["verdict"] == load_evaluation(folder / "out").verdict
    return outcome(folder / "out")


@pytest.mark.slow
def test_a_killed_command_leaves_no_worker_and_carries_on(tmp_path, undisturbed):
    write_inputs(tmp_path, **LONGER)
    command = start_trader(*EVALUATE, "out", "--workers", 2, cwd=tmp_path)
    wait_for(lambda: finished_jobs(tmp_path / "out"))
    workers = psutil.Process(command.pid).children()
    command.kill()
    command.wait()
    wait_for(lambda: all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in workers))
    kept = finished_jobs(tmp_path / "out")
    assert 0 < len(kept) < 8

    done = run_trader(*EVALUATE, "out", cwd=tmp_path)
    assert f"{len(kept)} from before" in done.stderr
    assert "Verdict: " in done.stdout
    assert kept.items() < finished_jobs(tmp_path / "out").items()
    assert outcome(tmp_path / "out") == undisturbed


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_local_result(tmp_path, undisturbed):
    from distributed import Client

    write_inputs(tmp_path, **LONGER)
    address = free_address()
    with ExitStack() as started:

        def dask(name, *words):
            (folder := tmp_path / name).mkdir()
            log = started.enter_context((folder / "log").open("wb"))
            command = [sys.executable, "-m", "dask", *words, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = started.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))
            started.callback(process.kill)
            return process

        dask("scheduler", "scheduler", "--host", address)
        options = address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny"
        workers = {name: dask(name, "worker", *options, "--name", name) for name in ("first", "second")}
        client = started.enter_context(Client(address, timeout=120))
        client.wait_for_workers(2, timeout=120)

        command = start_trader(*EVALUATE, "out", "--cluster", address, cwd=tmp_path)
        started.callback(command.kill)
        wait_for(lambda: finished_jobs(tmp_path / "out"))
        busy = wait_for(lambda: [worker for worker, jobs in client.processing().items() if jobs])
        workers[client.scheduler_info()["workers"][busy[0]]["name"]].kill()
        assert len(finished_jobs(tmp_path / "out")) < 8
        assert command.wait(300) == 0, (tmp_path / "trader.log").read_text()
        assert len(client.nthreads()) == 1
    assert outcome(tmp_path / "out") == undisturbed


@pytest.mark.slow
def test_an_absent_scheduler_is_named(tmp_path):
    write_inputs(tmp_path)
    done = run_trader(*EVALUATE, "out", "--cluster", free_address(), cwd=tmp_path, code=2)
    assert "No Dask scheduler answers" in done.stderr


def test_a_plain_script_needs_no_main_guard(tmp_path):
    write_inputs(tmp_path)
    (tmp_path / "script.py").write_text(
        "from trader import api\n"
        "small = {'folds': 1, 'seeds': 2, 'workers': 1}\n"
        "result = api.evaluate('EURUSD_H1.csv', config='config.toml', evaluate=small)\n"
        "print(result.seeds.to_json())\n"
    )
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["frozen_trades"].keys() == {"0", "1"}
