"""A seeded run of the real daemon through one fault after another."""

import random
import resource
import time
from collections import Counter

CALL_SECONDS = 2
LOOSE_LIMITS = {"daily_loss": 0.9, "drawdown": 0.9}
BUSY = {"probation": False, "min_size": 0.0}

# By name: the function, the kind of fault, its amount, and the rest.
TERMINAL_FAULTS = {
    "lost reply to a fill": ("order_send", "none", -10001, {"carried_out": True, "only": "entry"}),
    "lost order": ("order_send", "none", -10001, {"only": "entry"}),
    "lost reply to a close": ("order_send", "none", -10001, {"carried_out": True, "only": "exit"}),
    "fill reported as a timeout": ("order_send", "retcode", 10012, {"carried_out": True, "only": "entry"}),
    "close that timed out": ("order_send", "retcode", 10012, {"only": "exit"}),
    "late position": ("order_send", "late", 4, {"only": "entry"}),
    "requote": ("order_send", "requote", 4, {"times": 2}),
    "partial fill": ("order_send", "partial", 0.5, {}),
    "hang": ("order_send", "hang", 600, {"carried_out": True, "only": "entry"}),
    "stops refused": ("order_send", "retcode", 10016, {"times": 2, "only": "entry"}),
    "failed read": ("positions_get", "none", -10005, {}),
    "zero tick": ("symbol_info_tick", "zero", 0, {}),
}
KILLS = ("kill daemon", "kill daemon in mid-order", "kill bridge", "kill bridge in mid-order")
OTHER_FAULTS = ("full disk", "server lost", "meddling")


class FaultRun:
    def __init__(self, rig, model, seed):
        self.rig, self.terminal, self.model, self.random = rig, rig.terminal, model, random.Random(seed)
        self.done = Counter()
        self.bars = 0

    def run(self, rounds, kills_a_round, bars):
        self.foreign = self.terminal.open_by_hand("EURUSD", 1, 0.01)
        self.rig.start_daemon("--model", self.model)
        self.rig.polls()
        for number in range(1, rounds + 1):
            deck = [*TERMINAL_FAULTS, *OTHER_FAULTS, *(KILLS * kills_a_round)[:kills_a_round]]
            self.random.shuffle(deck)
            for name in deck:
                self._strike(name)
                self._await_trading(name)
                self.done[name] += 1
            self._play(max(bars * number // rounds - self.bars, 0))
            print(f"round {number}: {self.bars} bars", flush=True)
        self.rig.polls()

    def _strike(self, name):
        if name in TERMINAL_FAULTS:
            *fault, details = TERMINAL_FAULTS[name]
            self._inject(*fault, name=name, **details)
        elif name in KILLS:
            self._kill("daemon" if "daemon" in name else "bridge", "mid-order" in name)
        else:
            getattr(self, "_" + name.replace(" ", "_"))()

    def _inject(self, *fault, **details):
        """Play until the fault has fired."""
        self.terminal.inject(*fault, **details)
        for _ in range(20):
            self.bars += self.terminal.play(30, 120, until_fault=True)
            if not self.terminal["waiting_faults"]:
                return
        raise AssertionError(f"{details['name']} never fired\n{self.rig.log()[-3000:]}")

    def _kill(self, victim, in_mid_order):
        if in_mid_order:  # The order is held up, before or after its fill, while the victim dies.
            self._inject("order_send", "hang", 0.3, carried_out=self.random.random() < 0.5, name="held order")
        else:
            self._skip(1)
            time.sleep(self.random.uniform(0, 0.02))
        self.rig.stop(getattr(self.rig, victim), kill=True)
        if self.random.random() < 0.5:
            self._skip(self.random.randint(1, 30))
        self.rig.start_bridge() if victim == "bridge" else self.rig.start_daemon()

    def _full_disk(self):
        """No file of the daemon's can be written."""
        resource.prlimit(self.rig.daemon.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        entries = self._entries()
        self._play(20)
        assert self._entries() == entries, "an entry was sent that the journal could not hold"
        assert [held["identifier"] for held in self.terminal["positions"]] == [self.foreign], "exits did not go on"
        if self.done["full disk"] % 2:
            self.rig.stop(self.rig.daemon, kill=True)
            self.rig.start_daemon()
        else:
            resource.prlimit(self.rig.daemon.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)

    def _server_lost(self):
        self.terminal.change("terminal", connected=False)
        self._skip(5)
        self.rig.polls()
        self.terminal.change("terminal", connected=True)

    def _meddling(self):
        """Someone deposits, takes the stops off our positions and closes one."""
        self.terminal.transfer(self.random.choice([-300.0, 500.0]))
        while not (ours := [held["identifier"] for held in self.terminal["positions"] if held["magic"]]):
            self._play(1)
        for identifier in ours:
            self.terminal.remove_stops(identifier)
        if len(ours) > 1:
            self.terminal.close_by_hand(ours[0])

    def _await_trading(self, name):
        self.rig.polls()
        entries = self._entries()
        for _ in range(100):
            self._play(2)
            if self._entries() > entries:
                bare = [held["identifier"] for held in self.terminal["positions"] if not held["sl"]]
                assert bare == [self.foreign], f"a position has no stop after: {name}"
                return
        raise AssertionError(f"trading did not resume after: {name}\n{self.rig.log()[-3000:]}")

    def _entries(self):
        return self.terminal["entry_count"]

    def _play(self, bars):
        self.rig.play(bars)
        self.bars += bars

    def _skip(self, bars):
        self.terminal.step(bars)
        self.bars += bars
