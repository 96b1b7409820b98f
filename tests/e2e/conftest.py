import contextlib
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from devtools import Chromium
from firefox import Firefox
from harness import BUILT_SONDE, PROGRAMS, UNPRIVILEGED, Sonde, peer, run, tool
from html_page import Page
from margins import start_counting_stolen_time

pytest.register_assert_rewrite("runtimes")

MOUNT_TRACEFS = "test -d /sys/kernel/tracing/events || mount -t tracefs none /sys/kernel/tracing"


def kind_of(test):
    marks = (mark.name for mark in test.iter_markers())  # its own come before those of its file
    return next((name for name in marks if name in ("timed", "untimed")), "timed")


def pytest_collection_modifyitems(config, items):
    if kind := os.environ.get("SONDE_TEST_KIND"):
        config.hook.pytest_deselected(items=[test for test in items if kind_of(test) != kind])
        items[:] = [test for test in items if kind_of(test) == kind]


def pytest_runtest_setup():
    start_counting_stolen_time()


@contextlib.contextmanager
def open_directory():
    """Unlike pytest's own, an unprivileged user can enter and write it."""
    with tempfile.TemporaryDirectory(prefix="sonde-test-") as path:
        os.chmod(path, 0o777)
        yield Path(path)


@pytest.fixture(scope="session")
def session_directory():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with open_directory() as path:
        shutil.copy(BUILT_SONDE, path / "sonde")
        for name in ("libsonde-agent.so", "libsonde-sampler.so", "sonde-access.o", "sigwitness"):
            shutil.copy(BUILT_SONDE.parent / name, path)
        for optional in BUILT_SONDE.parent.glob("sonde-llvm"):
            shutil.copy(optional, path)
        yield path


@pytest.fixture(scope="session", autouse=True)
def own_environment(session_directory):
    """No test or fixture gets a symbol server, a browser or a cache of the user's."""
    for name in ("DEBUGINFOD_URLS", "SAMPLY_USE_DEBUGINFOD", "SONDE_USE_DEBUGINFOD", "BROWSER",
                 "DISPLAY", "WAYLAND_DISPLAY", "PROFILER_URL", "SAMPLY_SERVER_URL", "COLUMNS"):
        os.environ.pop(name, None)
    os.unsetenv("COLUMNS")  # importing readline sets it, and os.environ does not see that
    os.environ["no_proxy"] = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))
    os.environ["PERF_BUILDID_DIR"] = str(session_directory / "perf-cache")
    os.environ["XDG_CACHE_HOME"] = str(session_directory / "cache")


@pytest.fixture(scope="session", autouse=True)
def own_signals():
    """nohup and `&` leave signals ignored. Programs would inherit that, but not a handler."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture
def directory():
    with open_directory() as path:
        yield path


@pytest.fixture
def cache(session_directory):
    """All tests share the cached symbols of this machine. Another user is not trusted with them."""
    shared = session_directory / "cache/sonde/symbols"
    shared.mkdir(0o700, parents=True, exist_ok=True)
    with open_directory() as path:
        (path / "sonde").mkdir()
        (path / "sonde").chmod(0o777)
        (path / "sonde/symbols").symlink_to(shared)
        yield path


@pytest.fixture
def sonde(session_directory, directory, cache, monkeypatch):
    """Runs in an empty directory, with nothing fetched yet."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(directory / "debuginfod-cache"))
    monkeypatch.setenv("PERF_BUILDID_DIR", str(directory / "perf-cache"))
    return Sonde(session_directory / "sonde", directory)


@pytest.fixture(scope="session")
def build(session_directory):
    """Compiles a file of tests/programs, once for each set of flags. Copy it before changing it."""
    built = {}

    def build_program(source, *flags, compiler=None):
        compiler = compiler or {".c": "gcc", ".cc": "g++", ".go": "go"}[Path(source).suffix]
        key = (source, flags, compiler)
        if key not in built:
            home = Path(tempfile.mkdtemp(dir=session_directory))
            home.chmod(0o755)
            path = home / Path(source).stem
            if compiler.startswith("go"):
                uses_c = 'import "C"' in (PROGRAMS / source).read_text()
                run(peer(f"{compiler}/bin/go"), "build", *flags, "-o", path, PROGRAMS / source,
                    env={**os.environ, "GOCACHE": str(BUILT_SONDE.parent / "go-cache"),
                         "CGO_ENABLED": str(int(uses_c)), "CC": "gcc"})
            else:
                run(tool(compiler), "-O2", "-g", "-pthread", PROGRAMS / source, *flags, "-o", path,
                    cwd=home)
            built[key] = path
        return built[key]

    return build_program


@pytest.fixture
def denying(build):
    """A prefix that runs a command as an ordinary user, under a filter like a container's."""
    return lambda calls="perf": [*UNPRIVILEGED, build("deny_calls.c"), calls]


@pytest.fixture
def with_tracefs():
    """A prefix that runs a command where tracefs is mounted, and leaves the host's mounts alone."""
    prefix = [tool("unshare"), "-m", "sh", "-c", f'{MOUNT_TRACEFS} && exec "$@"', "sh"]
    if run(*prefix, "true", status=None).returncode != 0:
        pytest.skip("tracefs cannot be mounted")
    return prefix


@pytest.fixture
def start(directory):
    """Starts a process in a session of its own, which is killed when the test ends."""
    started = []

    def start_process(*command, **options):
        options = {"cwd": directory, "stdin": subprocess.DEVNULL, "text": True, **options}
        words = [str(word) for word in command]
        started.append(subprocess.Popen(words, start_new_session=True, **options))
        return started[-1]

    yield start_process
    for process in started:
        with contextlib.suppress(ProcessLookupError), process:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    kind = Chromium if request.param == "chromium" else Firefox
    with contextlib.closing(kind(tool(request.param))) as started:
        yield started


@pytest.fixture
def show(browser, sonde):
    """Makes a page and opens it. The page must then stay quiet until the next, or the end."""
    pages = []

    def show_file(*arguments, verb="export", status=0):
        if pages:
            pages[-1].assert_was_quiet()
        output = sonde.directory / f"page-{len(pages)}.html"
        sonde(verb, "-o", output, *arguments, status=status)
        pages.append(Page(browser, output.as_uri()))
        return pages[-1]

    browser.resize(1280, 900)
    yield show_file
    if pages:  # a skipped test has opened none
        pages[-1].assert_was_quiet()
