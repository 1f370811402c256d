"""Each page's `sh` and `python` blocks run, in order, in an empty folder.

A `yaml NAME` block is saved under that name. An `output` block must be among what was last printed.
"""

import re
import runpy
import shlex
import shutil
import sys
import types
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

import simulator
from simulator.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page):
    pattern = r"^```(sh|python|output|yaml \S+)\n(.*?)^```$"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def run_commands(script):
    """Returns what the last one printed."""
    printed = ""
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        example = line.startswith("python examples/")
        if words[:1] != ["simulator"] and not example:
            continue
        target = words[-1] if words[-2] == ">" else None
        arguments = words[1 : -2 if target else None]
        with open(target or ".printed", "w", encoding="utf-8") as file, redirect_stdout(file):
            if example:
                with patch("sys.argv", arguments):
                    runpy.run_path(arguments[0], run_name="__main__")
            else:
                assert not app(arguments, standalone_mode=False), line
        printed = Path(target or ".printed").read_text(encoding="utf-8")
    return printed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)
    for language, code in blocks(page):
        if language == "sh":
            printed = " ".join(run_commands(code).split())
        elif language == "output":
            for passage in code.split("...\n"):
                assert " ".join(passage.split()) in printed
        elif language.startswith("yaml"):
            Path(language.split()[1]).write_text(code, encoding="utf-8")
        else:
            exec(compile(code, page.name, "exec"), vars(module))


def test_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]()
    stored = (ROOT / "docs/reference/commands.md").read_text(encoding="utf-8")
    # Only flags are compared, since releases of the CLI library lay help out differently.
    flags = re.compile(r"^## \w+|^  --[\w-]+", re.MULTILINE)
    assert flags.findall(pages["reference/commands.md"]) == flags.findall(stored), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings]
            assert anchor in anchors, f"{name}#{anchor}"


def test_every_public_name_exists_and_is_documented():
    page = (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
    for name in set(simulator.__all__) - {"__version__"}:
        assert getattr(simulator, name).__name__ == name
        assert f"`{name}" in page
