"""Choosing a device and caching its kernels, in real processes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.compute.devices import open_variant
from trader.compute.device import select_device
from trader.compute.device_settings import DeviceSettings
from trader.errors import InputError

ROOT = Path(__file__).parents[2]
LEARN = """
import hashlib
from tests.agents.test_learner import trained
learner = trained()
print(learner.device.name, hashlib.sha256(b"".join(map(bytes, learner.export_state().values()))).hexdigest())
"""
OPEN = """
from trader.compute.device import current_device
from trader.errors import InputError
try:
    print(current_device().name)
except InputError as error:
    print(error)
"""


def start(script, **environment):
    choices = "TRADER_", "OCL_", "CL_CONFIG"
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(choices)}
    environment = inherited | {key: str(value) for key, value in environment.items()}
    return subprocess.Popen(
        [sys.executable, "-c", script], env=environment, cwd=ROOT, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text, _ = process.communicate()
    assert process.returncode == 0
    return text.strip()


def test_the_cache_survives_rivals_and_damage_and_threads_do_not_change_results(tmp_path):
    open_variant("intel")
    shared = {"CACHE_DIRECTORY": tmp_path, "TRADER_DEVICE": "cpu"}
    rivals = [start(LEARN, TRADER_THREADS=threads, **shared) for threads in (1, 2)]
    (result,) = set(map(output, rivals))
    assert "Intel(R) OpenCL" in result

    cached = {path: path.stat().st_ino for path in tmp_path.rglob("*.bin")}
    assert cached
    for path in cached:
        path.write_bytes(path.read_bytes()[:-100])
    assert output(start(LEARN, **shared)) == result
    mended = {path: path.stat().st_ino for path in cached}
    assert mended != cached

    assert output(start(LEARN, **shared)) == result
    assert {path: path.stat().st_ino for path in cached} == mended


def test_it_works_with_nowhere_to_write(tmp_path):
    open_variant("intel")
    (tmp_path / "file").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "CACHE_DIRECTORY"], tmp_path / "file")
    assert output(start(OPEN, TRADER_DEVICE="cpu", TMPDIR=tmp_path, **nowhere)).endswith("Intel(R) OpenCL")


def test_the_systems_runtimes_stay_visible():
    open_variant("pocl")
    assert output(start(OPEN, TRADER_DEVICE="pocl")).endswith("on PoCL")


def test_a_device_that_cannot_compile_is_passed_over(tmp_path):
    open_variant("pocl")
    text = output(start(OPEN, TRADER_DEVICE="cpu", CACHE_DIRECTORY=tmp_path, PYOPENCL_BUILD_OPTIONS="-Dkernel=broken"))
    assert text.startswith("No working OpenCL device.")
    assert "on PoCL cannot compile" in text
    assert "install" in text.lower()


def test_with_no_runtime_the_message_gives_the_fix(tmp_path):
    uninstalled = "import importlib.metadata\nimportlib.metadata.files = lambda name: []\n"
    text = output(start(uninstalled + OPEN, OCL_ICD_VENDORS=tmp_path))
    assert text.startswith("No working OpenCL device.")
    assert "install" in text.lower()


def test_bad_choices_are_refused_with_the_good_ones(monkeypatch):
    monkeypatch.delenv("TRADER_DEVICE", raising=False)
    with pytest.raises(InputError, match=r"matches 'abacus'.*one of these: \w"):
        select_device(DeviceSettings(name="abacus"))
    monkeypatch.setenv("TRADER_THREADS", "many")
    with pytest.raises(InputError, match="TRADER_THREADS"):
        select_device(DeviceSettings())


@pytest.mark.slow
def test_bench_reports_its_four_figures():
    figures = json.loads(output(start("from trader.cli.bench import app; app(['--json'])")))
    assert 0 < figures["act"] < figures["update_1"] < figures["update_64"] < figures["update_256"]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
@pytest.mark.parametrize("variant", ["oclgrind-gpu-tiling", "oclgrind-cpu-tiling", "oclgrind-wide-tile"])
def test_oclgrind_finds_no_race_or_bad_access(variant, tmp_path):
    log = tmp_path / "log"
    tests = ["tests/agents/test_learner_gradients.py", "tests/compute/test_product.py"]
    chosen = "td3-1 or encoder-35 and no or articles_steps and 18 or actions_and_values and True or products"
    finished = subprocess.run(
        ["oclgrind", "--data-races", "--log", log, sys.executable, "-m", "pytest", "-q", *tests, "-k", chosen],
        env=os.environ | {"TEST_VARIANT": variant, "CACHE_DIRECTORY": str(tmp_path)},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout
    assert "skipped" not in finished.stdout
    assert log.read_text() == ""
