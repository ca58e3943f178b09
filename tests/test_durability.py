"""A full disk, a read-only install, a kill and a closed pipe, each of them real."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hedgerow
from hedgerow.files import draft_folder, whole_file, whole_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses mounts, fork and /dev/full")

FIXTURES = Path(__file__).parent / "fixtures"
MODEL, ROWS = FIXTURES / "svm.hedgerow", FIXTURES / "rows.csv"
COMMAND = [sys.executable, "-m", "hedgerow"]


@pytest.fixture(autouse=True)
def _as_in_a_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)


@pytest.fixture
def with_mounts():
    """Run a command after some mounts that only it can see."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.call([*unshare, "mount -t tmpfs none ."]):
        pytest.skip("this system lets no process have mounts of its own")

    def run(mounts, *command):
        script = " && ".join([*mounts, shlex.join(map(str, command))])
        done = subprocess.run([*unshare, script], capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return done.stdout

    return run


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


FILL_THE_DISK = """
import json, pathlib, sys, tempfile, numpy as np, polars as pl, hedgerow
from hedgerow.files import write_page
from hedgerow.models.archive import write_archive
from hedgerow.tables.writing import SUFFIXES, write_table

disk, noise, errors = pathlib.Path("disk"), np.random.default_rng(0).random(20_000), {}

def attempt(name, write):
    (disk / name).write_text("earlier")
    try:
        write(disk / name)
    except hedgerow.HedgerowError as error:
        errors[name] = str(error)
    assert [own.read_text() for own in disk.iterdir()] == ["earlier"], name
    (disk / name).unlink()

attempt("model", lambda path: write_archive(path, {"noise": noise}))
attempt("page.html", lambda path: write_page(path, str(noise.tolist())))
for suffix in SUFFIXES:
    attempt(f"table{suffix}", lambda path: write_table(pl.DataFrame(noise), path))
tempfile.tempdir = "disk"
attempt("scratch.xlsx", lambda path: write_table(pl.DataFrame(noise), path))
print(json.dumps(errors))
"""


def test_a_full_disk_is_named_and_leaves_only_the_earlier_file(with_mounts):
    mounts = ["mkdir disk", "mount -t tmpfs -o size=64k none disk"]
    errors = json.loads(with_mounts(mounts, sys.executable, "-c", FILL_THE_DISK))
    assert len(errors) == 8
    for name, message in errors.items():
        assert message.startswith(f"Cannot write disk/{name}: No space left on device")


@pytest.mark.parametrize("words", [["inspect", ROWS], ["predict", MODEL, ROWS, "--json"]])
def test_standard_output_on_a_full_disk_gives_one_message(words):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, *words], stdout=full, stderr=subprocess.PIPE, check=False)
    (message,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert b"No space left on device" in message


def test_a_read_only_install_and_home_still_predict(with_mounts):
    package = shlex.quote(str(Path(hedgerow.__file__).parent))
    mounts = [
        f"mount --bind -o ro {package} {package}",
        "mkdir home",
        "mount -t tmpfs -o ro none home",
        'export HOME="$PWD/home"',
        "unset NUMBA_CACHE_DIR XDG_CACHE_HOME",
    ]
    tree = FIXTURES / "DecisionTreeClassifier.hedgerow"  # its kernel has nowhere to be cached
    printed = with_mounts(mounts, *COMMAND, "predict", tree, ROWS)
    hedgerow.predict(tree, ROWS, out="expected.csv")
    assert printed == Path("expected.csv").read_text()


KILL_AT_EACH_LINE = """
import itertools, os, pathlib, signal, sys, numpy as np
from hedgerow import files
from hedgerow.models import archive

def killer(lines_left):
    def trace(frame, event, argument):
        nonlocal lines_left
        if frame.f_code.co_filename not in (files.__file__, archive.__file__):
            return None
        if (lines_left := lines_left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace
    return trace

def save_file(path, number):
    archive.write_archive(path, {"numbers": np.arange(9000) * number})

def save_folder(path, number):
    with files.whole_folder(path) as draft:
        (draft / "part-0.parquet").write_text(str(number))

save, has_earlier = globals()[os.environ["SAVE"]], os.environ["EARLIER"] == "True"
save("earlier", 1), save("later", 2)
for n_lines in itertools.count():
    (folder := pathlib.Path("killed", str(n_lines))).mkdir(parents=True)
    if has_earlier:
        save(folder / "out", 1)
    if os.fork() == 0:
        sys.settrace(killer(n_lines))
        save(folder / "out", 2)
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


def content(path):
    return (path / "part-0.parquet" if path.is_dir() else path).read_bytes()


@pytest.mark.parametrize("has_earlier", [False, True])
def test_a_kill_at_any_line_of_a_save_leaves_only_whole_files(python, has_earlier):
    python(KILL_AT_EACH_LINE, SAVE="save_file", EARLIER=str(has_earlier))
    names = {content(Path(own)): own for own in ("earlier", "later")}
    outcomes = {
        tuple(names.get(content(own), "broken") for own in sorted(folder.iterdir(), reverse=True))
        for folder in Path("killed").iterdir()
    }
    # No system call puts a nameless file in another's place, so for an instant it has a name.
    before = {("earlier",), ("earlier", "later")} if has_earlier else {()}
    assert outcomes == {*before, ("later",)}


def test_a_kill_at_any_line_leaves_the_earlier_folder_or_the_later(python):
    python(KILL_AT_EACH_LINE, SAVE="save_folder", EARLIER="True")
    assert {content(folder / "out") for folder in Path("killed").iterdir()} == {b"1", b"2"}
    assert list(Path("killed").glob("*/.hedgerow-*"))
    for folder in Path("killed").iterdir():
        with whole_folder(folder / "out"):
            pass
        assert [own.name for own in folder.iterdir()] == ["out"]


def test_only_a_dead_runs_draft_of_the_same_output_on_this_machine_is_cleared(monkeypatch):
    def abandoned(path):
        with draft_folder(path) as draft:
            pass
        draft.mkdir()
        return draft

    with monkeypatch.context() as patch:
        patch.setattr("platform.node", lambda: "another machine")
        kept = {abandoned("out")}
    kept.add(abandoned("other"))
    with draft_folder("out") as running:
        stale = abandoned("out")
        with draft_folder("out") as later:
            assert set(stale.parent.iterdir()) == {*kept, running, later}


def test_a_folder_is_replaced_where_the_system_cannot_swap_two(monkeypatch):
    monkeypatch.setattr("hedgerow.files._exchange", lambda *paths: False)
    for text in ("earlier", "later"):
        with whole_folder("out") as draft:
            (draft / "part-0.parquet").write_text(text)
    assert [content(own) for own in Path().iterdir()] == [b"later"]


@pytest.mark.parametrize("has_nameless_files", [False, True])
def test_a_new_file_keeps_the_mode_and_links_of_the_earlier(has_nameless_files, monkeypatch):
    if not has_nameless_files:
        monkeypatch.delattr("os.O_TMPFILE")
    (real := Path("real")).touch(0o600)
    Path("link").symlink_to(real)
    with whole_file("link") as file:
        file.write(b"whole")
    with pytest.raises(KeyboardInterrupt), whole_file("link") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert sorted(own.name for own in Path().iterdir()) == ["link", "real"]
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"whole", 0o600)


def test_rows_into_a_closed_pipe_end_quietly(closed_pipe):
    command = [*COMMAND, "predict", MODEL, ROWS]
    done = subprocess.run(command, stdout=closed_pipe, stderr=subprocess.PIPE, check=False)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


def test_a_notice_into_a_closed_pipe_does_not_cost_the_output(closed_pipe):
    Path("new.csv").write_text(ROWS.read_text().replace("green", "a new level"))
    command = [*COMMAND, "predict", MODEL, "new.csv", "--out", "scored.csv"]
    assert subprocess.call(command, stdout=closed_pipe, stderr=closed_pipe) == 0
    assert len(Path("scored.csv").read_text().splitlines()) == 17


def test_redirected_standard_input_is_not_overwritten():
    rows = Path(shutil.copy(ROWS, "rows.csv"))
    with rows.open() as file:
        words = [*COMMAND, "predict", MODEL, "-", "--out", rows]
        done = subprocess.run(words, stdin=file, capture_output=True, text=True, check=False)
    assert "would be overwritten" in done.stderr
    assert rows.read_bytes() == ROWS.read_bytes()


@pytest.mark.parametrize("out", ["parts/a.parquet", "parts/new.parquet", "link.parquet"])
def test_a_folder_of_parts_takes_no_output_that_would_be_a_part(out):
    Path("parts").mkdir()
    hedgerow.read_table(ROWS).write_parquet(part := Path("parts/a.parquet"))
    Path("link.parquet").symlink_to(part)
    before = part.read_bytes()
    with pytest.raises(hedgerow.HedgerowError, match="inside the input folder"):
        hedgerow.predict(MODEL, "parts", out=out)
    assert [own.read_bytes() for own in Path("parts").iterdir()] == [before]
    assert hedgerow.predict(MODEL, "parts", out="parts/scored.csv") > 0
