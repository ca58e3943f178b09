"""Run the examples of the README and the manual as a reader would: in order, a page to a folder."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer.main

import hedgerow
from hedgerow.cli.main import app
from hedgerow.cli.production import DRIFTED

pytestmark = pytest.mark.filterwarnings("ignore::hedgerow.errors.Notice")

PROJECT = Path(__file__).parent.parent
PAGES = [
    "README.md",
    *sorted(own.relative_to(PROJECT).as_posix() for own in PROJECT.glob("docs/**/*.md")),
]
BLOCK = re.compile(r"^```(\w*).*\n((?:.*\n)*?)```$", re.MULTILINE)

# Every `python` and `sh` block runs, unless it is a shell block that holds one of these.
NOT_RUN = {
    "pip install": "installs",
    "make ": "installs, and may run these tests",
    "benchmarks/": "needs tables that are not bundled",
    "hedgerow serve": "never ends",
    "curl ": "needs that server",
    "tcp://": "needs other machines",
    "--pretrained": "downloads a model",
}
WITH_NETS = {"docs/images.md", "docs/cases/digits.md"}


def blocks(page):
    return BLOCK.findall((PROJECT / page).read_text(encoding="utf-8"))


def commands(block):
    lines = block.replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def check_options(verb, *words):
    """All that can be checked of a command that is not run."""
    command = typer.main.get_command(app).commands[verb]
    command.make_context(verb, list(words))


def run_shell(block, run):
    is_run = not any(mark in block for mark in NOT_RUN)
    for program, *words in commands(block):
        if not is_run:
            if program == "hedgerow":
                check_options(*words)
        elif program == "python":
            sys.argv[:] = words
            runpy.run_path(words[0], run_name="__main__")
        else:
            assert program == "hedgerow", f"Cannot run {program}. Add it to NOT_RUN."
            done = run(*words)
            assert done.exit_code in {0, DRIFTED}, f"{shlex.join(words)}\n{done.output}"


@pytest.mark.parametrize("page", [own for own in PAGES if blocks(own)])
def test_the_examples_run(page, run, tmp_path, monkeypatch):
    if page in WITH_NETS:
        pytest.importorskip("torch")
        monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # PyTorch's threads stall on a busy machine
    for folder in ("demo", "examples"):
        shutil.copytree(PROJECT / folder, tmp_path / folder)
    monkeypatch.setattr(sys, "argv", [])
    names = {"__name__": "__main__"}
    for language, block in blocks(page):
        assert language in {"python", "sh", "text", "json", "sql", "csv"}, block
        if language == "sh":
            run_shell(block, run)
        elif language == "python" and not block.startswith("--8<--"):  # a script, which sh runs
            exec(compile(block, page, "exec"), names)


@pytest.mark.parametrize("script", sorted(own.name for own in PROJECT.glob("examples/*.py")))
def test_a_page_shows_and_runs_each_script(script):
    shown = ("python", f'--8<-- "examples/{script}"\n')
    (page,) = (own for own in PAGES if shown in blocks(own))
    assert ("sh", f"python examples/{script}\n") in blocks(page)


def test_the_api_page_has_every_public_name():
    text = (PROJECT / "docs" / "api.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^::: hedgerow\.(\w+)$", text, re.MULTILINE)) == set(hedgerow.__all__)


def test_the_readme_links_to_files_that_exist():
    """MkDocs checks the links of the other pages."""
    links = re.findall(r"\]\(([^)#:]+)[)#]", (PROJECT / "README.md").read_text(encoding="utf-8"))
    assert links
    assert [own for own in links if not (PROJECT / own).exists()] == []
