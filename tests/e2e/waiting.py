"""Reads what a profile says of waits, faults and memory."""

import collections
import json

import pytest

from harness import IS_ROOT, UNPRIVILEGED

as_each_user = pytest.mark.parametrize(
    "prefix", [[], UNPRIVILEGED] if IS_ROOT else [[]],
    ids=["root", "nobody"] if IS_ROOT else ["user"])
Sleep = collections.namedtuple("Sleep", "length_ns functions is_estimated")


def analysis(profile):
    return json.loads(profile.sonde("analyze", profile.path, "--json").stdout)


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def total_under(stacks, *names):
    """The weight of the stacks that hold all of `names`."""
    return sum(weight for stack, weight in stacks.items() if set(names) <= set(stack))


def wait_stacks(profile):
    return profile.stacks("--weight", "wait")


def kinds_by_thread(profile):
    """The weight of each kind of wait, as the viewer shows it, by the name of the thread."""
    shared = profile.json["shared"]
    kinds = collections.defaultdict(collections.Counter)
    for thread in profile.json["threads"]:
        samples = thread["samples"]
        for stack, weight in zip(samples["stack"], samples["weight"]):
            if stack is None:
                continue
            function = shared["frameTable"]["func"][shared["stackTable"]["frame"][stack]]
            name = shared["stringArray"][shared["funcTable"]["name"][function]]
            if name.startswith("[waiting: "):
                kinds[thread["name"]][name[len("[waiting: "):-1]] += weight
    return kinds


def main_kinds(profile):
    """What each thread waited for longest, apart from a CPU."""
    return {name: max(kinds, key=lambda kind: (kind != "for a CPU", kinds[kind]))
            for name, kinds in kinds_by_thread(profile).items()}


def waiting_section(profile):
    assert "WAITING\n" in profile.summary, profile.summary
    return profile.summary.split("WAITING\n")[1].split("\n\n")[0]


def sleeps_of(profile):
    """Each sleep of the first thread, in order."""
    shared = profile.json["shared"]
    stacks = shared["stackTable"]

    def functions(stack):
        while stack is not None:
            function = shared["frameTable"]["func"][stacks["frame"][stack]]
            yield shared["stringArray"][shared["funcTable"]["name"][function]]
            stack = stacks["prefix"][stack]

    spans = profile.json["sonde"]["schedule"]["threads"][0]["spans"]
    shapes = [spans["shapes"][index] for index in spans["shape"]]
    # The innermost frame is a label, which even a sleep without a stack has.
    return [Sleep(length_ns, list(functions(shape.get("stack")))[1:], shape.get("estimated", False))
            for shape, length_ns in zip(shapes, spans["timeDeltasNs"][1:])
            if shape["state"] == "sleeping"]
