"""The units, judged by systemd's own tools, and the daemon under their restrictions."""

import ctypes.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service.unit_files import command_of, environment_of, read_unit
from tests.support import run_trader
from trader.bridge.credentials import PASSWORD, TOKEN, read_token
from trader.config import read_config
from trader.errors import InputError
from trader.service.alert_settings import ALERT_URLS, HEARTBEAT_URL
from trader.service.units import USUAL_PROGRAM, installed_program, out_of_reach, write_units
from trader.trading.results import load_results

RESTARTED = ["trader", "trader-bridge", "trader-display", "trader-terminal"]
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
needs_seccomp = pytest.mark.skipif(not ctypes.util.find_library("seccomp"), reason="needs libseccomp")


def output_of(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    run_trader("units", folder, cwd=folder)
    return folder


@needs_systemd
def test_systemd_verifies_every_unit_without_a_warning(root, tmp_path):
    for unit in (root / "etc/systemd/system").iterdir():
        # It checks that programs exist, and a machine for tests may lack the terminal's.
        text = re.sub(r"/usr/bin/(wine|Xvfb)", lambda found: shutil.which(found[0]) or "/bin/true", unit.read_text())
        (tmp_path / unit.name).write_text(text)
    names = [*RESTARTED, "trader-alert@"]
    done = output_of("systemd-analyze", "verify", *(tmp_path / f"{name}.service" for name in names))
    assert "trader" not in done.stdout + done.stderr


@needs_systemd
def test_the_daemons_exposure_is_at_most_2(root):
    report = output_of("systemd-analyze", "security", "--offline=true", root / "etc/systemd/system/trader.service")
    assert float(re.search(r"Overall exposure level for trader.service: ([\d.]+)", report.stdout)[1]) <= 2.0


@needs_systemd
@pytest.mark.skipif(os.getuid() != 0, reason="only root can give files to users")
def test_users_and_permissions_keep_each_secret_from_whoever_has_no_need_of_it(tmp_path):
    write_units(tmp_path, installed_program(), None, "")
    (tmp_path / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
    (tmp_path / "etc/group").write_text("root:x:0:\n")
    output_of("systemd-sysusers", f"--root={tmp_path}")
    output_of("systemd-tmpfiles", "--create", f"--root={tmp_path}")
    groups = {line.split(":")[0]: line.split(":") for line in (tmp_path / "etc/group").read_text().splitlines()}
    assert groups["render"][3] == groups["video"][3] == "trader"
    found = {path.name: path.stat() for path in (tmp_path / "etc/trader/credentials").iterdir()}
    shared = (0o640, int(groups["trader"][2]))
    assert {name: (stat.st_mode & 0o777, stat.st_gid) for name, stat in found.items()} == {
        **dict.fromkeys([TOKEN, ALERT_URLS, HEARTBEAT_URL], shared),
        PASSWORD: (0o600, 0),
    }


def test_what_is_written_runs_this_copy_with_a_fresh_token_and_a_valid_config(root):
    for name in ("etc/systemd/system/trader.service", "usr/local/bin/traderctl"):
        assert f"{installed_program()} " in (root / name).read_text()
    assert os.access(installed_program(), os.X_OK)
    assert os.access(root / "usr/local/bin/traderctl", os.X_OK)
    assert read_token(root / "etc/trader/credentials" / TOKEN, "")
    assert read_config(root / "etc/trader/config.toml").terminal.login is None
    assert not (root / "etc/trader/credentials").stat().st_mode & 0o007


def test_writing_again_keeps_the_mode_config_and_token(tmp_path):
    write_units(tmp_path, Path("/opt/old/trader"), 257, "first")
    (tmp_path / "etc/trader/service.env").write_text("MODE=live\n")
    kept = {path: path.read_bytes() for path in (tmp_path / "etc/trader").rglob("*") if path.is_file()}
    write_units(tmp_path, Path("/opt/new/trader"), 257, "second")
    assert len(kept) == 3
    assert kept == {path: path.read_bytes() for path in kept}
    assert "ExecStart=/opt/new/trader run" in (tmp_path / "etc/systemd/system/trader.service").read_text()


@pytest.mark.parametrize(("version", "backs_off"), [(252, False), (254, True), (257, True), (None, True)])
def test_back_off_is_written_where_systemd_knows_it(tmp_path, version, backs_off):
    write_units(tmp_path, Path(USUAL_PROGRAM), version, "")
    for name in RESTARTED:
        text = (tmp_path / f"etc/systemd/system/{name}.service").read_text()
        assert ("\nRestartSteps=" in text) == ("\nRestartMaxDelaySec=" in text) == backs_off
        assert "\nRestart=always\n" in text
        assert "\nStartLimitIntervalSec=0\n" in text


@pytest.mark.parametrize(
    "program", ["/opt/my bot/trader", "/opt/100%/trader", "/opt/$HOME/trader", "/opt/a\nUser=root"]
)
def test_a_path_that_a_unit_would_misread_is_refused(tmp_path, program):
    with pytest.raises(InputError, match="/opt/trader/venv"):
        write_units(tmp_path, Path(program), None, "")
    assert not any(tmp_path.iterdir())


def test_a_copy_that_the_sandbox_would_hide_is_named():
    assert "/home/me/venv/bin/trader" in out_of_reach(Path("/home/me/venv/bin/trader"))


@pytest.mark.parametrize("name", RESTARTED)
@pytest.mark.parametrize("result", ["success", "watchdog"])
def test_a_failure_starts_the_alert_unit_and_a_clean_stop_does_not(tmp_path, name, result):
    (tmp_path / "systemctl").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "systemctl").chmod(0o755)
    variables = {"PATH": str(tmp_path), "SERVICE_RESULT": result, "EXIT_STATUS": "ABRT"}
    called = output_of(*command_of(f"{name}.service", "ExecStopPost"), env=variables).stdout
    assert called == ("" if result == "success" else f"start --no-block trader-alert@{name}:watchdog:ABRT.service\n")


def test_the_bridge_gets_three_pipes_its_arguments_and_its_exit_status_through(tmp_path):
    program = "import json, os, stat, sys; pipes = [stat.S_ISFIFO(os.fstat(n).st_mode) for n in range(3)]; "
    (tmp_path / "wine").write_text(f"#!{sys.executable}\n{program}print(json.dumps([pipes, sys.argv])); sys.exit(2)")
    (tmp_path / "wine").chmod(0o755)
    command = command_of("trader-bridge.service", BRIDGE_OPTIONS="--login 1 --server 'A; B'")
    command[command.index("/usr/bin/wine")] = str(tmp_path / "wine")
    with (tmp_path / "log").open("w") as log:
        assert subprocess.run(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log).returncode == 2
    pipes, arguments = json.loads((tmp_path / "log").read_text())
    assert pipes == [True] * 3
    assert arguments[-5:] == ["C:/Program Files/MetaTrader 5/terminal64.exe", "--login", "1", "--server", "A; B"]


def sandboxed(folder, *command, **variables):
    """With the environment that the unit gives, and so a cold cache and no home."""
    unit = {key: value.replace("/var/", f"{folder}/") for key, value in environment_of("trader.service").items()}
    given = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "CACHE_DIRECTORY": f"{folder}/cache/trader"}
    launcher = sys.executable, "-m", "tests.service.sandbox", folder
    return output_of(*launcher, *command, env=unit | given | variables, cwd=Path(__file__).parents[2]).stdout


SELF_REPORT = """
import ctypes, json, os, socket, trader
def error_of(action):
    try: action()
    except OSError as error: return error.strerror
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
print(json.dumps({
    "status": {key: int(status[key], 16) for key in ("NoNewPrivs", "Seccomp", "CapEff", "CapBnd")},
    "user": os.getuid(),
    "netlink": error_of(lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)),
    "chown": error_of(lambda: os.chown(".", -1, -1)),
    "read_only": bool(os.statvfs(trader.__file__).f_flag & os.ST_RDONLY),
}))
"""


@needs_systemd
@needs_seccomp
def test_the_restrictions_really_apply(tmp_path):
    seen = json.loads(sandboxed(tmp_path, sys.executable, "-c", SELF_REPORT))
    assert (seen["status"]["NoNewPrivs"], seen["status"]["Seccomp"]) == (1, 2)
    assert (seen["netlink"], seen["chown"]) == ("Address family not supported by protocol", "Operation not permitted")
    if seen["user"] == os.getuid():
        pytest.skip("the filters apply, but the mounts and the change of user need root and a mount namespace")
    assert (seen["status"]["CapEff"], seen["status"]["CapBnd"], seen["read_only"]) == (0, 0, True)


PRODUCT = """
import numpy as np
from trader.compute.device import current_device
from trader.compute.product import matrix_product
left, right = np.random.default_rng(0).normal(size=(2, 32, 32)).astype(np.float32)
np.testing.assert_allclose(matrix_product(left, right), left @ right, atol=1e-4)
print(current_device().name)
"""


@needs_systemd
@needs_seccomp
@pytest.mark.parametrize(("runtime", "choice"), [("Intel(R) OpenCL", "on Intel"), ("PoCL", "pocl")])
def test_kernels_compile_and_run_under_the_restrictions(tmp_path, runtime, choice):
    from trader.compute.device import matching_devices
    from trader.compute.device_settings import DeviceSettings

    if not matching_devices(DeviceSettings(name=choice)):
        pytest.skip(f"needs the runtime {runtime}")
    assert runtime in sandboxed(tmp_path, sys.executable, "-c", PRODUCT, TRADER_DEVICE=choice)
    assert any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


@pytest.mark.slow
@needs_systemd
@needs_seccomp
def test_the_units_command_trains_trades_and_saves_under_the_restrictions(small_market, tmp_path):
    bars = shutil.copy(small_market.file, tmp_path)
    (tmp_path / "config.toml").write_text("[ddpg]\nupdates = 600\nprobation = false\n")
    command = command_of("trader.service", RUN_OPTIONS=f"--feed {bars} --from 2023-08-01")
    command = [
        word.replace(USUAL_PROGRAM, str(installed_program())).replace("/var/", f"{tmp_path}/") for word in command
    ]
    sandboxed(tmp_path, *command, TRADER_CONFIG=str(tmp_path / "config.toml"))
    state = tmp_path / "lib" / read_unit("trader.service")["StateDirectory"][0] / "paper"
    assert load_results(state).summary["trades"] > 0
