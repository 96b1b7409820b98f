"""Reads `sonde analyze --json`, and works out the same figures from what other tools print."""

import collections
import json
import re

import pytest

from harness import run, tool

STATES = ("wakeup", "preempted", "blocked", "sleeping", "other")
MS = 1_000_000


class Analysis(dict):
    """The JSON of `sonde analyze`. Making one checks that its times add up."""

    def __init__(self, sonde, *arguments, **options):
        result = sonde("analyze", "--json", *arguments, **options)
        super().__init__(json.loads(result.stdout))
        self.warnings = result.stderr
        for task in self["tasks"]:
            parts = [task[state]["total_ns"] for state in STATES if task[state]]
            parts += [task["run_ns"], task["unknown_ns"]]
            assert min(parts) >= 0 and sum(parts) == task["lifetime_ns"] <= self["duration_ns"]

    def task(self, tid_or_name):
        [task] = [task for task in self["tasks"] if tid_or_name in (task["tid"], task["name"])]
        return task

    def process(self, name):
        [process] = [process for process in self["processes"] if process["name"] == name]
        return process

    def by_cpu(self, key):
        return {cpu["cpu"]: cpu[key] for cpu in self["cpus"]}

    def wakers(self, tid_or_name):
        """Counts by name, where None stands for interrupts."""
        return {waker["name"]: waker["count"] for waker in self.task(tid_or_name)["wakers"]}

    def figures(self):
        """All that does not depend on the kind of file."""
        return {key: self[key] for key in ("duration_ns", "dropped", "cpus", "tasks", "wakeup")}

    def check_cpus_add_up(self):
        assert self["cpus"]
        for cpu in self["cpus"]:
            busy_ns = sum(task["run_ns"] for task in cpu["tasks"])
            assert busy_ns + cpu["idle_ns"] + cpu["unknown_ns"] == self["duration_ns"], cpu


def trace_cmd_report(path, *options):
    report = run(tool("trace-cmd"), "report", *options, "-i", path).stdout
    if re.search(r"\d{10}: ", report[:500]):
        pytest.skip("trace-cmd printed ticks, as 3.1 does now and then if a file names no clock")
    return report


def perf_script(path):
    return run(tool("perf"), "script", "-f", "--ns", "-F", "tid,cpu,time,event,trace", "-i",
               path).stdout


class Replay:
    """The figures of tasks that are born and end within a text of key=value events."""

    LINE = re.compile(r"[- ](\d+) +(?:\(.*?\) )?\[(\d+)\].*? (\d+)\.(\d+): +(?:\w+:)?(\w+): +(.*)")
    STATE_OF_LETTER = {"R": "preempted", "S": "sleeping", "D": "blocked", "X": None, "Z": None}

    def __init__(self, text):
        self.durations_ns = collections.defaultdict(lambda: collections.defaultdict(list))
        self.cpus = collections.defaultdict(list)
        self.faults = collections.Counter()
        self.states = {}
        self.woken_on_cpu_at_ns = {}
        self.overtaken = {}
        for tid, cpu, seconds, fraction, event, rest in self.LINE.findall(text):
            self.now_ns = int(seconds + fraction.ljust(9, "0"))
            fields = dict(re.findall(r"(\w+)=(\S+)", rest))
            if event == "sched_switch":
                self.switch(int(cpu), fields)
            elif event in ("sched_waking", "sched_wakeup", "sched_wakeup_new"):
                self.wake(int(fields["pid"]), event != "sched_wakeup")
            elif event == "page_fault_user":
                self.faults[int(tid)] += 1

    def enter(self, tid, state):
        before, since_ns = self.states.get(tid, (None, 0))
        if before:
            self.durations_ns[tid][before].append(self.now_ns - since_ns)
        self.states[tid] = (state, self.now_ns)

    def switch(self, cpu, fields):
        leaving, coming = int(fields["prev_pid"]), int(fields["next_pid"])
        state = self.STATE_OF_LETTER.get(fields["prev_state"][0], "other")
        self.enter(leaving, state)
        woken_at_ns = self.woken_on_cpu_at_ns.pop(leaving, 0)
        if self.now_ns - woken_at_ns <= MS and state in ("sleeping", "blocked"):
            self.enter(leaving, "wakeup")
            self.overtaken[leaving] = state
        self.overtaken.pop(coming, None)
        self.enter(coming, "run")
        self.cpus[coming].append(cpu)

    def wake(self, tid, is_beginning):
        state = self.states.get(tid, (None, 0))[0]
        if state == "run":
            self.woken_on_cpu_at_ns[tid] = self.now_ns if is_beginning else 0
        elif (sleep := self.overtaken.pop(tid, None)) and is_beginning:
            # It did sleep, then: the wake-up before the switch came to nothing.
            self.durations_ns[tid][sleep][-1] += self.now_ns - self.states[tid][1]
            self.states[tid] = ("wakeup", self.now_ns)
        elif state not in ("wakeup", "preempted"):
            self.enter(tid, "wakeup")

    def check(self, task):
        durations_ns, cpus = self.durations_ns[task["tid"]], self.cpus[task["tid"]]
        assert task["run_ns"] == sum(durations_ns["run"]) > 0
        assert task["migrations"] == sum(one != other for one, other in zip(cpus, cpus[1:]))
        for state in STATES:
            expected = durations_ns[state]
            assert [task[state][key] for key in ("count", "total_ns", "max_ns")] == [
                len(expected), sum(expected), max(expected, default=0)], (task["name"], state)
