"""The daemon: polls on a schedule, obeys its operator and systemd, and saves when it is told to stop."""

import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from trader.agents.protocol import Progress
from trader.broker.playback import Playback
from trader.broker.protocol import BrokerUnavailableError
from trader.service.checkpoints import Checkpoints
from trader.service.logs import log, log_event
from trader.service.notify import notify
from trader.service.settings import ServiceConfig
from trader.service.startup import RunRequest, assemble
from trader.service.state_folder import Command, StateFolder
from trader.service.status import STATUS_SECONDS, status_of
from trader.service.watcher import Watcher
from trader.trading.engine import Engine
from trader.trading.events import Event
from trader.trading.journal import JOURNAL_NAME, Journal
from trader.trading.run_info import RunInfo

WORK_SECONDS = 0.5
"""A tick stops learning, or playing a file, after this long, so that supervision and commands never starve."""
LONGEST_WAIT_SECONDS = 15.0


class _StoppedError(Exception):
    """Unwinds training when a stop is asked for."""


def run_daemon(config: ServiceConfig, request: RunRequest) -> bool:
    """Run until SIGTERM, SIGINT or the end of the feed's file. Returns whether it reached that end."""
    stop = threading.Event()
    with ExitStack() as stack:
        for number in (signal.SIGTERM, signal.SIGINT):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        stack.enter_context(StateFolder(request.state_dir).locked())
        journal = stack.enter_context(closing(Journal(request.state_dir / JOURNAL_NAME, durable=True)))
        watchers = [stack.enter_context(closing(watcher)) for watcher in config.watchers()]
        # Ready before the terminal is reached or a model trained: either may take longer than any start timeout.
        notify("READY=1", "STATUS=Starting")
        started = _start(config, request, journal, watchers, stop)
        return started is not None and Daemon(config, request, *started, watchers, stop).run()


def _start(
    config: ServiceConfig, request: RunRequest, journal: Journal, watchers: Sequence[Watcher], stop: threading.Event
) -> tuple[Engine, RunInfo] | None:
    def listener(event: Event) -> None:
        log_event(event)
        for watcher in watchers:
            watcher.on_event(event)

    def progress(done: int, total: int, note: str) -> None:
        notify("WATCHDOG=1", f"STATUS=Training: {done / total:.0%}")
        if stop.is_set():
            raise _StoppedError

    @contextmanager
    def standing_in(engine: Engine, info: RunInfo) -> Iterator[Progress]:
        daemon = Daemon(config, request, engine, info, watchers, stop, only_supervises=True)

        def tick_and_report(done: int, total: int, note: str) -> None:
            daemon.tick_if_due()
            progress(done, total, note)

        tick_and_report(0, 1, "")
        yield tick_and_report
        while not engine.commit():  # The next engine has only the journal to learn of a halt or a fill from.
            stop.wait(config.daemon.poll_seconds)
            tick_and_report(1, 1, "")

    wait_seconds, problem = config.daemon.poll_seconds, ""
    while not stop.is_set():
        try:
            return assemble(config, request, journal, listener, progress, standing_in)
        except _StoppedError:
            break
        except BrokerUnavailableError as error:
            if str(error) != problem:
                problem = str(error)
                listener(Event(config.terminal_clock().from_utc(int(time.time())), "error", "terminal_lost", problem))
            notify("WATCHDOG=1", f"STATUS=Waiting: {problem}")
            stop.wait(wait_seconds)
            wait_seconds = min(2 * wait_seconds, LONGEST_WAIT_SECONDS)
    return None


class Daemon:
    def __init__(
        self,
        config: ServiceConfig,
        request: RunRequest,
        engine: Engine,
        info: RunInfo,
        watchers: Sequence[Watcher],
        stop: threading.Event,
        *,
        only_supervises: bool = False,
    ) -> None:
        self._config, self._request, self._engine, self._info = config, request, engine, info
        self._watchers, self._stop, self._only_supervises = watchers, stop, only_supervises
        self._folder = StateFolder(request.state_dir)
        self._checkpoints = Checkpoints(config, engine, request.state_dir)
        self._playback = engine.feed if isinstance(engine.feed, Playback) else None
        self._failure: Exception | None = None
        self._problem, self._wait_seconds = "", 0.0
        self._next_tick_at = self._next_poll_at = self._next_status_at = 0.0
        self._next_bar_at = time.monotonic()

    def run(self) -> bool:
        engine, info = self._engine, self._info
        engine.announce("info", "started", f"{info.mode.capitalize()} trading on {info.account}, magic {info.magic}.")
        for symbol, lane in engine.lanes.items():
            log.info("standing", symbol=symbol, message=lane.agent.standing())
        seconds = self._config.daemon.poll_seconds
        if self._playback is not None:
            seconds = min(seconds, max(self._request.bar_seconds, 0.01))
        scheduler = BackgroundScheduler(executors={"default": ThreadPoolExecutor(1)}, timezone=UTC)
        scheduler.add_job(
            self._tick, "interval", seconds=seconds, next_run_time=datetime.now(UTC), misfire_grace_time=None
        )
        scheduler.start()
        self._stop.wait()
        notify("STOPPING=1")
        scheduler.shutdown(wait=True)
        if self._failure:  # Memory may be half-updated, so it is left unsaved; a restart rebuilds it from the journal.
            raise self._failure
        engine.announce("info", "stopped", "Stopped. Open positions keep their stops and targets.")
        self._publish(is_last=True)
        self._checkpoints.save_at_shutdown(learned=self._request.learn)
        return self._playback is not None and self._playback.finished

    def tick_if_due(self) -> None:
        """In place of `run`, for a caller that is busy with something else."""
        if time.monotonic() >= self._next_tick_at:
            self._tick()
            self._next_tick_at = time.monotonic() + self._config.daemon.poll_seconds
        if self._failure:
            raise self._failure

    def _tick(self) -> None:
        if self._stop.is_set():
            return
        try:
            deadline = time.monotonic() + WORK_SECONDS
            commands = self._obey()
            if commands or time.monotonic() >= self._next_poll_at:
                self._poll(deadline)
            if commands or time.monotonic() >= self._next_status_at:
                self._publish()
            for command in commands:
                self._folder.acknowledge(command)
            notify("WATCHDOG=1")
        except Exception as error:  # The scheduler would log it and carry on.
            self._failure = error
            self._stop.set()

    def _poll(self, deadline: float) -> None:
        engine = self._engine
        try:
            self._step(is_last=self._playback is not None and self._playback.finished)
            self._checkpoints.take_up_installed()
        except BrokerUnavailableError as error:
            if not self._problem:
                engine.announce("error", "terminal_lost", str(error))
                self._next_status_at = 0.0
            self._problem = str(error)
            self._wait_seconds = min(2 * self._wait_seconds or self._config.daemon.poll_seconds, LONGEST_WAIT_SECONDS)
            self._next_poll_at = time.monotonic() + self._wait_seconds
            return
        if self._problem:
            self._problem, self._wait_seconds, self._next_status_at = "", 0.0, 0.0
            engine.announce("info", "terminal_back", "The terminal answers again.")
        while time.monotonic() < deadline and not self._stop.is_set() and not self._only_supervises:
            if not engine.review_next(learn=self._request.learn):
                self._checkpoints.save_if_due()
                if not self._play_next_bar():
                    break

    def _play_next_bar(self) -> bool:
        """Move a file on by one bar, if it is time to. The terminal's bars come by themselves."""
        if self._playback is None or time.monotonic() < self._next_bar_at:
            return False
        if self._playback.finished:
            self._stop.set()
            return False
        self._next_bar_at = max(self._next_bar_at + self._request.bar_seconds, time.monotonic() - WORK_SECONDS)
        self._step(is_last=not self._playback.advance())
        return True

    def _step(self, *, is_last: bool) -> None:
        self._engine.step(is_last=is_last, may_enter=not self._only_supervises)
        if self._engine.journal.has_waiting_rows:
            self._engine.commit()
            if self._playback is None or self._request.bar_seconds >= 1:
                self._next_status_at = 0.0

    def _obey(self) -> list[Command]:
        engine, commands = self._engine, self._folder.waiting_commands()
        for command in commands:
            if command == "resume":
                engine.guard.resume(engine.book.account.equity)
            else:
                engine.guard.state.paused = True
                engine.guard.state.flattening |= command == "flatten"
            engine.announce("info", command, f"The operator asked to {command}.")
        return commands

    def _publish(self, *, is_last: bool = False) -> None:
        engine, info = self._engine, self._info
        status = status_of(engine, info.mode, info.account, info.currency, learning=info.learn, problem=self._problem)
        if is_last:
            status["phase"] = "stopped"
        engine.journal.put_meta("status", status)
        engine.commit()
        for watcher in self._watchers:
            watcher.on_status(status)
        doing = self._problem or status["halt"] or ("paused" if status["paused"] else "trading")
        notify(f"STATUS=Equity {status['equity']:,.2f} {info.currency}; {doing}")
        self._next_status_at = time.monotonic() + STATUS_SECONDS
