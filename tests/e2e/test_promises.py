"""What every later release owes: saved profiles open whole, and options and JSON keys stay.

tests/data/README.md says how each saved profile was made.
"""

import gzip
import json
import shlex

import pytest

from harness import DATA, Profile, Sonde, untimed
from heap_sites import sites
from key_reference import Reference
from perf_files import samples_at
from schedules import MS, Analysis

pytestmark = untimed

SAVED = sorted(DATA.glob("*.json.gz"))
FORMAT = Reference("profile-format.md", "the-sonde-key")
VERBS = ("report", "analyze", "diff", "doctor")
# How the viewer draws things is no part of what was recorded.
STYLE = (".meta.categories", ".meta.markerSchema", ".display")

each_saved = pytest.mark.parametrize("path", SAVED, ids=lambda path: path.name)
each_verb = pytest.mark.parametrize("verb", VERBS)


def saved(kind):
    return next(DATA.glob(f"format-?-{kind}.json.gz"))


def content(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def losses(old, new, path=""):
    """The places at which `new` differs from `old`, other than by having more keys."""
    if path.endswith(STYLE):
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [place for key in old
                for place in losses(old[key], new.get(key, ...), f"{path}.{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [place for index, pair in enumerate(zip(old, new))
                for place in losses(*pair, f"{path}[{index}]")]
    return [] if old == new else [path]


def with_real_changes(profile):
    """A counter also has changes of 0, which only make the viewer draw steps."""
    def changes(samples):
        return [[time, count] for time, count in zip(samples["time"], samples["count"]) if count]

    return profile | {"counters": [counter | {"samples": changes(counter["samples"])}
                                   for counter in profile["counters"]]}


def figures(entry, *keys):
    return tuple(entry[key] for key in keys)


@each_saved
def test_reading_and_saving_again_loses_nothing(sonde, path):
    again = sonde.convert(path).json
    assert losses(with_real_changes(content(path)), with_real_changes(again)) == []
    assert FORMAT.disagreements(again["sonde"]) == []


def test_every_key_and_choice_of_the_format_is_in_a_saved_profile():
    keys = [content(path)["sonde"] for path in SAVED]
    # Mappings share their table with blocks, and lack these parts of it.
    of_blocks = (".mappings.accesses[]", ".mappings.changes", ".mappings.temporaryBlocks")
    assert {path for path in FORMAT.never_seen(keys)
            if not any(part in path for part in of_blocks)} == set()
    assert FORMAT.choices_never_seen(keys) == set()


@pytest.mark.parametrize("verb", ["record", "heap"])
def test_a_new_profile_has_the_keys_that_are_described(sonde, verb):
    profile = sonde.make(verb, "sh", "-c", "sleep 0.05; exec true")
    assert FORMAT.disagreements(profile.json["sonde"]) == []


def test_a_key_from_a_later_release_is_skipped(sonde, directory):
    later = content(saved("runs"))
    later["sonde"]["novelty"] = later["sonde"]["threads"][0]["novelty"] = [1]
    (directory / "later.json").write_text(json.dumps(later))
    assert sonde.convert("later.json").json == sonde.convert(saved("runs")).json


@pytest.mark.parametrize("path", sorted(DATA.glob("format-?.json.gz")), ids=lambda path: path.name)
def test_a_profile_of_every_format_version_opens_whole(sonde, path):
    expected = json.loads(path.with_suffix("").with_suffix(".expected.json").read_text())
    profile = Profile(sonde, path)
    for weight, total in expected["weights"].items():
        assert profile.report("--weight", weight)["total"] == total
    waits = profile.functions("--weight", "wait")
    assert {name: waits[name]["total"] for name in expected["waits"]} == expected["waits"]
    schedule = json.loads(sonde("analyze", path, "--json").stdout)
    assert schedule["processes"][0]["peak_rss_bytes"] == expected["peak_rss_bytes"]
    assert expected["tasks"] == {
        str(task["tid"]): [task["name"], task["run_ns"], task["faults"],
                           task["sleeping"]["count"], task["sleeping"]["total_ns"]]
        for task in schedule["tasks"]
    }
    report = profile.report()
    assert {key: report[key] for key in expected["report"]} == expected["report"]


def test_a_saved_heap_profile_opens_whole(sonde):
    expected = json.loads((DATA / "format-1-heap.expected.json").read_text())
    profile = Profile(sonde, DATA / "format-1-heap.json.gz")
    for weight, total in expected["weights"].items():
        assert profile.report("--weight", weight)["total"] == total
    heap, found = profile.report()["heap"], sites(profile)
    assert {key: heap[key] for key in expected["heap"]} == expected["heap"]
    for name, figures in expected["sites"].items():
        assert {key: found[name][key] for key in figures} == figures
    assert max(point["heap_bytes"] for point in heap["processes"][0]["curve"]) == heap["peak_bytes"]


def test_a_partial_file_of_the_first_format_opens(sonde):
    report = Profile(sonde, DATA / "format-1.partial").report()
    assert (report["samples"], report["total"], report["duration_ns"]) == (34, 340000, 786332397)


def test_a_partial_file_of_the_second_format_opens(sonde):
    report = Profile(sonde, DATA / "format-2.partial").report("--weight", "rss")
    assert figures(report, "samples", "total", "duration_ns") == (60, 114_630_656, 775_352_239)


def test_folded_spans_open_whole(sonde):
    """The figures are those of the recording before it was folded."""
    assert [(task["run_ns"], task["migrations"],
             *figures(task["sleeping"], "count", "total_ns", "max_ns"))
            for task in Analysis(sonde, saved("folded"))["tasks"]] == [
        (82_261_462, 10, 10_805, 60_945_044, 1_172_548),
        (81_040_538, 8, 11_384, 64_048_787, 1_347_716)]
    profile = Profile(sonde, saved("folded"))
    waits = sum(task[state]["count"] for task in Analysis(sonde, profile.path)["tasks"]
                for state in ("sleeping", "preempted", "other"))
    assert f"{waits:,} waits" in sonde("report", profile.path, "--weight", "wait").stdout
    assert "more for" not in sonde("report", profile.path, "--processes").stdout


def test_a_recording_of_the_scheduler_opens_whole(sonde):
    """The counts are those that sleepers.c describes."""
    analysis = Analysis(sonde, saved("sched"))
    analysis.check_cpus_add_up()
    assert analysis.by_cpu("idle_ns") == {0: 6_358_280, 1: 459_891_210}
    assert figures(analysis["wakeup"], "count", "total_ns", "max_ns", "max_at_ns") == (
        343, 1_007_245_790, 87_061_000, 603_890_680)
    assert analysis.task("dozer")["sleeping"]["count"] == analysis.wakers("dozer")[None] == 20
    assert analysis.wakers("hearer") == {"ringer": 10}
    assert figures(analysis.task("spawner")["blocked"], "count", "total_ns") == (1, 116_537_080)
    assert figures(analysis.task("filler"), "faults", "major_faults", "migrations") == (2049, 0, 2)
    assert analysis.process("sleepers")["peak_rss_bytes"] == 10_010_624
    growth = Profile(sonde, saved("sched")).functions("--weight", "rss")
    assert growth["fill"]["total"] == 2045 * 4096


def test_an_imported_trace_opens_whole(sonde):
    """The figures follow from the events of `known_schedule`, and the two gaps after them."""
    analysis = Analysis(sonde, saved("trace"))
    assert figures(analysis, "start_ns", "duration_ns", "dropped") == (5000 * MS, 1200 * MS, 7)
    assert [figures(cpu, "idle_ns", "unknown_ns", "dropped", "uncounted_gaps")
            for cpu in analysis["cpus"]] == [(301 * MS, 500 * MS, 0, 1),
                                             (598_135_000, 100 * MS, 7, 0)]
    worker = analysis.task(11)
    assert figures(worker["blocked"], "max_ns", "max_at_ns") == (300 * MS, 5002 * MS)
    assert (worker["wakeup"]["total_ns"], worker["faults"]) == (2_030_000, 3)
    assert analysis.task(10)["preempted"]["total_ns"] == 500_000
    assert analysis.task(30)["other"]["total_ns"] == 698_500_000
    assert analysis.process("web server")["peak_rss_bytes"] == 1 << 20


def test_waits_and_generated_code_open_whole(sonde):
    profile = Profile(sonde, saved("waits"))
    assert figures(profile.functions()["generated"], "self", "file") == (96_000, "script.js")
    waits = profile.functions("--weight", "wait")
    expected_us = {"on_page": 304_393, "on_disk": 341_562, "on_socket": 304_415,
                   "on_mutex": 300_666, "on_timer": 300_128, "on_child": 299_952}
    assert {name: waits[name]["total"] for name in expected_us} == expected_us
    assert [figures(process, "name", "depth", "follows_exec")
            for process in profile.report("--processes")["processes"]] == [
        ("sh", 0, False), ("tiny_jit", 1, False), ("wait_kinds", 1, True), ("wait_kinds", 2, False)]


def test_repeated_runs_of_a_script_open_whole(sonde):
    report = Profile(sonde, saved("runs")).report("--processes")
    # The tracks of the CPUs repeat the samples, and must not add to them.
    assert figures(report, "samples", "total", "exit_status", "user_ns", "system_ns") == (
        79, 790_000, 3, 476_598_000, 690_578_000)
    assert [figures(process, "depth", "follows_exec", "arguments")
            for process in report["processes"]] == 2 * [
        (0, False, ["/bin/sh", "/bin/job", "nightly"]), (1, False, ["spin", "30"]),
        (1, False, None), (1, True, ["spin", "20", "3"])]
    diff = json.loads(sonde("diff", "--json", saved("runs"), saved("runs")).stdout)
    assert (diff["after"]["runs"], diff["total"]["after"]) == (2, (476_598 + 690_578) / 2)


def test_a_merged_profile_opens_whole(sonde):
    """The second origin was thinned, so 6 samples stand for its 23."""
    profile = Profile(sonde, saved("merged"))
    origins = profile.report("--weight", "samples")["origins"]
    assert [figures(origin, "file", "name", "host", "start_ns", "total", "total_samples")
            for origin in origins] == [("alpha.json.gz", "janitor", "alpha", 0, 42, 42),
                                       ("beta.json.gz", "spin", "beta", 1_661_883_530, 23, 6)]
    assert origins[0]["start_unix_ms"] == 1_798_225_994_905
    assert profile.report("--origin", "beta")["total"] == 230_000
    assert Analysis(sonde, profile.path).process("spin")["origin_file"] == "beta.json.gz"


@pytest.mark.parametrize("kind,expected", [("poll", ("poll", 5, 269_822, 0)),
                                           ("foreign", (None, 5, 20_000, None))])
def test_the_samples_of_other_samplers_open_whole(sonde, kind, expected):
    report = Profile(sonde, saved(kind)).report()
    assert figures(report, "sampler", "samples", "total", "lost") == expected


@pytest.mark.parametrize("kind,mode,expected", [
    ("copy", "copy", {"churn": (200_000, 2000), "copy_row": (10_000, 20)}),
    ("ad-hoc", "ad-hoc", {"miss": (300, 100), "hit": (50, 50)}),
    ("dhat", "heap", {"hoard": (4_000_000, 4), "churn": (200_000, 2000), "sparse": (5000, 1),
                      "leak": (1500, 5), "counter": (8, 1)})])
def test_the_other_kinds_of_heap_profile_open_whole(sonde, kind, mode, expected):
    """The figures are those that report_sites.c describes."""
    profile = Profile(sonde, saved(kind))
    assert figures(profile.report()["heap"], "mode", "mapped") == (mode, None)
    assert {name: figures(site, "total_bytes", "total_blocks")
            for name, site in sites(profile).items()} == expected


@pytest.fixture(scope="module")
def outputs(session_directory, build, tmp_path_factory):
    """For each verb, its JSON by the command that gave it. Together they have every key."""
    directory = tmp_path_factory.mktemp("outputs")
    sonde = Sonde(session_directory / "sonde", directory)
    found = {verb: {} for verb in VERBS}

    def add(verb, *arguments, **options):
        result = sonde(verb, "--json", *arguments, **options)
        found[verb][" ".join(result.args)] = json.loads(result.stdout)

    for path in set(SAVED) - {saved("fractions")}:  # whose weights are no integers
        add("report", path)
        add("report", path, "--tree", "--threads", "--processes")
        add("diff", path, path)
        if content(path)["sonde"]["schedule"]["coverage"]["switches"]:
            add("report", path, "--weight", "wall")
            add("report", path, "--slowest")
            add("analyze", path)
    cpu, heap = DATA / "format-1.json.gz", saved("heap")
    add("report", cpu, "--weight", "wait", "--callers", "back_off", "--thread", "janitor")
    add("report", cpu, "--weight", "faults")
    add("report", saved("targets"), "--by", "target")
    for case in ("slow_by_lock", "slow_by_backend", "with_markers"):
        served = sonde.record(build("service_cases.c"), case).path
        add("report", served, "--slowest")
        add("report", served, "--by", "target")
    add("report", heap, "--rank", "mapped")
    add("report", heap, "--by-stack", "--annotate", "churn")
    add("report", sonde.record(build("spin.c"), 100).path, "--annotate", "hot")
    in_no_cache = build("spin.c", "-Wl,--build-id=uuid")
    add("report", samples_at(directory, in_no_cache, [0x1000], path="/gone/spin"))
    (directory / "stacks.txt").write_text("main;parse 3\nmain 1\n")
    add("report", "stacks.txt", "--processes")
    add("analyze", saved("sched"), "--from", "0.1")
    add("diff", cpu, saved("merged"), "--weight", "wait")
    add("diff", saved("runs"), saved("poll"), "--limit", "cpu@hot=900%,elapsed=1us", status=3)
    add("diff", heap, "--limit", "blocks=5000")
    add("diff", cpu, cpu, "--limit", "event:cpu-clock=+1")
    (directory / "more.txt").write_text("main;parse 4\nmain 1\n")
    add("diff", "stacks.txt", "more.txt", "--limit", "counts=5%", status=1)
    add("doctor", status=None)
    add("doctor", prefix=[build("deny_calls.c"), "perf,shm"], status=1)
    return found


@each_verb
def test_json_has_the_keys_and_types_that_are_described(outputs, verb):
    reference = Reference("json.md", verb)
    for command, output in outputs[verb].items():
        assert reference.disagreements(output) == [], f"docs/json.md does not fit `{command}`"


@each_verb
def test_every_key_that_is_described_is_written(outputs, verb):
    always_null = {".heap.own_peak_bytes", ".heap.own_peak_blocks"}  # only a stack has its own
    assert Reference("json.md", verb).never_seen(outputs[verb].values()) - always_null == set()


def test_doctor_makes_every_check_that_is_described(outputs):
    names = Reference("json.md", "doctor").keys[".checks[].name"].choices
    for output in outputs["doctor"].values():
        assert {f'"{check["name"]}"' for check in output["checks"]} == names


def test_the_reference_keeps_every_key_that_was_promised():
    """Else a key could go from the program and from its page at once."""
    described = {verb + line for verb in VERBS for line in Reference("json.md", verb).lines()}
    promised = set((DATA / "json-keys.txt").read_text().splitlines())
    assert sorted(promised - described) == [], "these may not go or change"
    assert sorted(described - promised) == [], "add these lines to tests/data/json-keys.txt"


def declared_options(sonde):
    """Lines such as `record --rate VALUE` and `record --sampler poll`."""
    for line in sonde("completions", "fish").stdout.splitlines():
        if not line.startswith("complete -c sonde -n '__sonde_is "):
            continue
        words = shlex.split(line)
        after = dict(zip(words, words[1:]))
        if "-l" not in after:
            continue
        for verb in after["-n"].split()[1:]:
            name = f"{verb} --{after['-l']}"
            yield name + (" VALUE" if {"-x", "-xa", "-rF"} & set(words) else "")
            if "-s" in after:
                yield f"{name} is also -{after['-s']}"
            if not after.get("-xa", "(").startswith("("):
                yield from (f"{name} {choice}" for choice in after["-xa"].split())


def test_every_option_that_was_promised_is_kept(sonde):
    declared = set(declared_options(sonde))
    promised = set((DATA / "options.txt").read_text().splitlines())
    assert sorted(promised - declared) == [], "these may not go or change"
    assert sorted(declared - promised) == [], "add these lines to tests/data/options.txt"
