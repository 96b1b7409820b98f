"""`sonde diff`, on programs whose change is known."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest

from harness import BUILT_SONDE, DATA, UNPRIVILEGED, Sonde, needs_perf, one_line, untimed
from margins import stolen_us


def diff(sonde, before, after, *options, status=0):
    paths = [getattr(side, "path", side) for side in (before, after) if side]
    return json.loads(sonde("diff", "--json", *paths, *options, status=status).stdout)


@pytest.fixture(scope="module")
def heaps(session_directory, build, tmp_path_factory):
    """500,000 bytes in 2,000 blocks, and then exactly 10% more bytes."""
    sonde = Sonde(session_directory / BUILT_SONDE.name, tmp_path_factory.mktemp("heaps"))
    program = build("regression.c")
    return sonde.heap(program, 1), sonde.heap(program, 1, 1500)


def repeated(sonde, program, *durations_ms):
    """One run for each time that `parse` is to take."""
    (sonde.directory / "times").write_text("".join(f"{ms}\n" for ms in durations_ms))
    script = f"read ms < times; sed -i 1d times; exec {program} $ms"
    return sonde.record("--iteration-count", len(durations_ms), "sh", "-c", script)


def test_a_cpu_regression_fails_and_heads_the_diff(sonde, build):
    program = build("regression.c")
    before, again = (repeated(sonde, program, *[30] * 5) for _ in range(2))
    after = repeated(sonde, program, *[70] * 3)
    assert not diff(sonde, before, again, "--limit", "cpu=5%")["failed"]
    found = diff(sonde, before, after, "--limit", "cpu=5%", status=3)
    first = found["functions"][0]
    assert (first["name"], first["within_noise"]) == ("parse", False)
    assert first["change"] == pytest.approx(40_000, abs=14_000 + stolen_us() / 3)
    assert found["total"]["change"] == pytest.approx(40_000, rel=0.2)
    assert sum(row["change"] for row in found["functions"]) == pytest.approx(
        found["total"]["change"], abs=1)
    assert (found["before"]["runs"], found["after"]["runs"]) == (5, 3)
    within = diff(sonde, before, after, "-l", "cpu@render=10%,cpu@parse=10%,cpu=10s", status=3)
    assert [limit["failed"] for limit in within["limits"]] == [False, True, False]


def test_runs_that_scatter_are_noise_but_one_slow_run_hides_nothing(sonde, build):
    program = build("regression.c")
    before = repeated(sonde, program, 10, 90, 30, 70, 50)
    after = repeated(sonde, program, 105, 25, 85, 45, 65)
    text = sonde("diff", before.path, after.path, "--limit", "cpu=5%", status=1).stdout
    assert "within the noise" in text.splitlines()[0] and "UNDECIDED  cpu: +" in text
    assert "runs of each would decide it" in text

    before = repeated(sonde, program, 300, 30, 30, 30, 30)
    after = repeated(sonde, program, 330, 60, 60, 60, 60)
    found = diff(sonde, before, after, "--limit", "cpu=5%", status=3)
    assert (found["before"]["runs_left_out"], found["after"]["runs_left_out"]) == (1, 1)


@pytest.mark.parametrize("before_ms,after_ms", [
    ((30, 40), (230, 260)), ((10, 12, 14, 16, 18), (50, 70, 150, 250, 350))])
def test_neither_few_runs_nor_a_spread_excuse_a_large_change(sonde, build, before_ms, after_ms):
    before, after = (repeated(sonde, build("regression.c"), *ms) for ms in (before_ms, after_ms))
    diff(sonde, before, after, "--limit", "cpu=5%", status=3)


def test_a_regressions_own_spread_passes_no_limit(sonde, build):
    program = build("gate_work.c")
    before = repeated(sonde, program, *[20] * 5)
    always = repeated(sonde, program, 40, 40, 240, 44, 280)
    assert not diff(sonde, before, always, "-l", "cpu=10%", status=3)["total"]["within_noise"]
    seldom = repeated(sonde, program, 20, 20, 400, 20, 20)
    found = diff(sonde, before, seldom, "-l", "cpu=50%", status=1)
    assert found["undecided"] and not found["failed"] and found["limits"][0]["runs_to_decide"] > 5
    assert diff(sonde, None, seldom, "-l", "cpu=50ms", status=3)["limits"][0]["after"] > 96_000


def test_one_run_of_each_is_judged_by_the_kernels_exact_cpu_time(sonde, build):
    """Ten samples a side could tell nothing."""
    before, after = (sonde.record("--rate", 50, build("gate_work.c"), ms) for ms in (200, 240))
    limit, = diff(sonde, before, after, "-l", "cpu=5%", status=3)["limits"]
    account = after.report()
    assert limit["after"] == pytest.approx((account["user_ns"] + account["system_ns"]) / 1000)


@untimed
def test_a_renamed_function_passes_no_limit(sonde, directory):
    (directory / "a").write_text("main;parse 1000\nmain;emit 1000\n")
    (directory / "b").write_text("main;parse_v2 4000\nmain;emit 1000\n")
    found = diff(sonde, "a", "b", "-l", "counts@parse=10%", status=1)
    assert found["limits"][0]["undecided"] and '"parse_v2" is new' in found["notes"][-1]
    diff(sonde, "a", "b", "-l", "counts@parse*=10%", status=3)
    notes = diff(sonde, "a", "b", "-l", "counts@parse=10%", "--ignore-uncounted")["notes"]
    assert "counts as 0" in notes[-1]
    both = sonde("diff", "a", "b", "--under=parse", "--under=emit", "-l", "counts=10%", status=1)
    assert 'lacks "parse"' in one_line(both.stderr)


@untimed
def test_a_row_names_a_caller_plainly_only_if_it_has_no_other(sonde, directory):
    for name, count in (("a", 1000), ("b", 9000)):
        (directory / name).write_text(
            f"load;copy {count}\nsave;copy 5000\nload;scan {count}\n")
    rows = {row["name"]: row for row in diff(sonde, "a", "b")["functions"]}
    assert [(rows[name]["caller"], rows[name]["all_from_caller"]) for name in ("copy", "scan")] == [
        ("load", False), ("load", True)]
    text = sonde("diff", "a", "b").stdout
    assert re.search(r"copy +mostly from load", text) and re.search(r"scan +from load", text)
    assert "mostly `load`" in sonde("diff", "a", "b", "--markdown").stdout


@untimed
def test_what_only_some_runs_allocate_fails_a_limit(sonde, build):
    script = f"test -e seen; {build('regression.c')} 1 $((1000 + 9000 * $?)); touch seen"
    after, before = (sonde.heap("--iteration-count", 3, "sh", "-c", script) for _ in range(2))
    found = diff(sonde, before, after, "--limit", "bytes=5%,blocks@parse=9999", status=3)
    assert all(limit["failed"] for limit in found["limits"])


@untimed
def test_a_program_that_died_or_lost_its_names_passes_no_limit(sonde, build, heaps):
    died = sonde.heap(build("spin.c"), 1, "abort", status=134)
    result = sonde("diff", heaps[0].path, died.path, "--limit", "bytes=5%", status=1)
    assert "ended with status 134" in one_line(result.stderr)
    assert diff(sonde, heaps[0], died, "-i", "-l", "bytes@parse=5%", status=1)["undecided"]
    stripped = sonde.heap(build("regression.c", "-s"), 1, 5000)
    result = sonde("diff", heaps[0].path, stripped.path, "--limit", "bytes@parse=5%", status=1)
    assert "lacks the symbols of regression" in one_line(result.stderr)


@untimed
def test_a_name_means_the_same_function_on_both_sides(sonde, directory):
    (directory / "a").write_text("main;io::parse(int) 10000\n")
    (directory / "b").write_text("main;io::parse(int) 10000\nmain;parse 5000\n")
    limit = diff(sonde, "a", "b", "--limit", "counts@parse=5%", status=3)["limits"][0]
    assert (limit["before"], limit["after"]) == (0, 5000)


@needs_perf
def test_kernel_time_that_a_user_cannot_sample_still_counts(sonde):
    before, after = (
        sonde.record("--iteration-count", 3, "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M",
                     f"count={count}", prefix=UNPRIVILEGED) for count in (10, 60))
    found = diff(sonde, before, after, "--limit", "cpu=50%,wall=50%", status=3)
    assert found["limits"][0]["failed"] and found["limits"][1]["after"] >= found["total"]["after"]
    assert before.report()["kernel_sampled"] or found["functions"][0]["name"] == "[not sampled]"


def test_a_longer_wait_is_charged_to_the_process_that_waited(sonde):
    before, after = (sonde.record("sleep", seconds) for seconds in (0.1, 0.6))
    found = diff(sonde, before, after, "--limit", "wait=20%,elapsed=20%", status=3)
    assert found["weight"] == "wait" and all(limit["failed"] for limit in found["limits"])
    assert found["functions"][0]["change"] == pytest.approx(500_000, abs=125_000 + stolen_us())


@untimed
def test_sites_are_matched_across_builds_and_marked_when_new_or_gone(sonde, build, directory):
    rebuilt = shutil.copy(build("regression.c", "-O0", "-fno-pie", "-no-pie"), directory / "other")
    before = sonde.heap(build("regression.c"), 1)
    after = sonde.heap("--iteration-count", 3, rebuilt, 1, 1500, "extra")
    found = diff(sonde, before, after)
    changed = [(row["name"], row["before"], row["after"], row["new"], row["caller"])
               for row in found["functions"] if row["change"]]
    assert changed == [("parse", 100_000, 150_000, False, "main"), ("audit", 0, 777, True, "main")]
    assert diff(sonde, after, before)["functions"][1]["vanished"]
    assert diff(sonde, before, after, "--under", "audit")["total"]["percent"] is None
    assert diff(sonde, before, after, "-w", "blocks")["total"]["change"] == 501
    assert diff(sonde, before, after, "-l", "leaked@audit=1000%", status=3)["weight"] == "leaked"


@untimed
@pytest.mark.parametrize("limits,status", [
    ("bytes=5%", 3), ("bytes=10%", 0), ("bytes=9.99%", 3), ("TotalBytes=5%", 3), ("tb=+11%", 0),
    ("blocks=2500", 0), ("tbk=2499", 3), ("bytes=550kB", 0), ("bytes=0.5MiB", 3),
    ("bytes=20%|549999", 3), ("bytes=5%,bytes=20%", 0), ("bytes=20%,bytes=5%", 3),
    ("bytes=549999,bytes=20%", 3), ("bytes=-5%", 0), ("@default=30%", 0), ("@default=20%", 3),
    ("@default=20%, totalblocks=25%", 0), ("gb=0%,gbk=1,eb=0,ebk=0,mb=500,mbk=2", 0),
    ("MaximumBytes=499", 3), ("tl=1", 3), ("bytes@render=0%", 0), ("bytes@parse=49%", 3),
    ("bytes@pa*=50%,blocks@render=1000", 0), ("@default@render=0%", 0),
])
def test_limits_are_soft_or_hard(sonde, heaps, limits, status):
    assert diff(sonde, *heaps, "--limit", limits, status=status)["failed"] == (status == 3)


@untimed
def test_a_negative_limit_fails_on_a_fall_and_a_hard_one_needs_no_baseline(sonde, heaps):
    before, after = heaps
    diff(sonde, after, before, "--limit", "bytes=-5%", status=3)
    diff(sonde, after, before, "--limit", "bytes=-10%")
    alone = diff(sonde, None, after, "--limit", "blocks=2000", status=3)
    assert (alone["before"], alone["limits"][0]["change"]) == (None, None)
    assert "two files" in sonde("diff", after.path, "--limit", "blocks=1%", status=2).stderr


@untimed
@pytest.mark.parametrize("limits,status,cause", [
    ("byts=5%", 2, 'unknown metric "byts" (did you mean bytes?)'),
    ("bytes", 2, "is not METRIC=BOUND"), ("bytes=", 2, "is no bound"),
    ("bytes=5ms", 2, '"5ms" is no bound for bytes'), ("bytes=-5", 2, "is no bound"),
    ("bytes=-5%|5%", 2, "must join"), ("bytes@pars=5%", 1, "give a whole name"),
    ("bytes=nan%", 2, "is no bound"), ("bytes@=5%", 2, "no function follows"),
    ("cpu=5%", 1, 'did not record the weight "cpu"'), ("rb=5%", 1, "`sonde cc`"),
    ("tun=5%", 1, "--mode ad-hoc"), ("bytes@prase=5%", 1, 'nothing was recorded under "prase"'),
    ("@all=5%,writes=5%", 1, "limit on writes"),
])
def test_a_limit_that_cannot_be_checked_is_an_error(sonde, heaps, limits, status, cause):
    result = sonde("diff", heaps[0].path, heaps[1].path, "--limit", limits, status=status)
    assert cause in one_line(result.stderr) and not result.stdout


@untimed
def test_other_kinds_are_refused(sonde, heaps):
    cpu = DATA / "format-1.json.gz"
    message = one_line(sonde("diff", cpu, heaps[0].path, status=1).stderr)
    assert f"{cpu} is a profile of CPU time" in message and "is a heap profile" in message
    assert "`sonde heap`" in sonde("diff", cpu, cpu, "--limit", "@all=5%", status=1).stderr


@pytest.fixture
def folded(directory):
    (directory / "a").write_text(
        "main;work.constprop.0;work.constprop.0 5000\nmain;idle 1000\nmain;old 4000\n")
    (directory / "b").write_text("main;work.isra.1 9000\nmain;idle 1020\n"
                                 "main;operator|(a<b, c>&, `x`) @octocat 3000\n")
    return directory / "a", directory / "b"


@untimed
def test_clones_and_recursion_are_one_function(sonde, folded):
    rows = {row["name"]: row for row in diff(sonde, *folded)["functions"]}
    assert (rows["work"]["total"]["before"], rows["work"]["change"]) == (5000, 4000)
    assert rows["idle"]["within_noise"] and not rows["work"]["within_noise"]
    assert diff(sonde, *folded, "-l", "counts@operator|(a<b, c>&, `x`) @octocat=2999", status=3)


@untimed
def test_markdown_keeps_names_inert_and_the_verdict_reaches_the_log(sonde, folded, directory):
    result = sonde("diff", *folded, "-o", "change.md", "--limit", "counts=5%", status=3)
    assert "limit exceeded: counts: +30.2%" in result.stderr
    text = (directory / "change.md").read_text()
    assert "| **+4,000** | +80.0% |" in text and "| **FAILED** |" in text
    assert "| `` operator\\|(a<b, c>&, `x`) @octocat `` |" in text


@untimed
def test_markdown_leads_with_the_verdict_and_leaves_out_what_is_minor(sonde, heaps, folded):
    text = sonde("diff", *(side.path for side in heaps), "--markdown", "-l", "peak=5%,bytes=5%",
                 status=3).stdout
    assert text.splitlines()[:5] == [
        "### FAILED: the heap of `regression`", "",
        "| Result | Metric | Before | After | Change | Limit |", "|:--|:--|--:|--:|--:|--:|",
        "| **FAILED** | `bytes` | 500,000 B | 550,000 B | +10.0% | +5% |"]
    assert "| `parse` | `regression.c:11` | `main` |" in text and "|  |" not in text
    assert "idle" not in sonde("diff", *folded, "--markdown").stdout
    assert "`idle`" in sonde("diff", *folded, "--markdown", "--top", 0).stdout


@untimed
def test_a_changed_parameter_is_one_row_and_start_up_code_is_no_caller(sonde, directory):
    for name, parameter, count in (("a", "Map const&", 1000), ("b", "Map", 9000)):
        (directory / name).write_text(
            f"__libc_start_call_main;main {count}\n"
            f"__libc_start_call_main;main;header({parameter}) {2 * count}\n")
    assert [(row["name"], row["before"], row["after"], row["caller"])
            for row in diff(sonde, "a", "b")["functions"] if row["change"]] == [
        ("header(Map)", 2000, 18000, "main"), ("main", 1000, 9000, None)]


@untimed
def test_rows_fit_80_columns_and_keep_their_callers(sonde, directory):
    for name, count in (("a", 1_000_000), ("b", 9_000_000)):
        (directory / name).write_text(
            f"search::Shard::add_all;search::Index::remember_the_snippet(Text const&) {count}\n")
    text = sonde("diff", "a", "b", prefix=["env", "COLUMNS=80"]).stdout
    assert max(map(len, text.splitlines())) <= 80
    assert "remember_the_snippet" in text and "from search::Shard::add_all" in text


@untimed
def test_the_flame_graph_shows_growth_and_what_vanished(sonde, folded):
    image = ElementTree.fromstring(sonde("diff", *folded, "--format", "svg").stdout)
    boxes = {}
    for group in image.iter("{http://www.w3.org/2000/svg}g"):
        parts = {child.tag.rpartition("}")[2]: child for child in group}
        if "title" in parts and "rect" in parts:
            text = parts["title"].text
            boxes.setdefault(text.split()[0], (text, parts["rect"].attrib))
    assert "5,000" in boxes["work"][0] and "9,000" in boxes["work"][0] and "old" in boxes
    assert len({boxes[name][1]["fill"] for name in ("work", "idle", "old")}) == 3
