"""Every example in the manual runs, and every link leads somewhere."""

import inspect
import re
import shlex
import shutil

import pytest
from conftest import ROOT

import batten
from batten import cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page, run, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", read(page), re.M | re.S):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        for line in re.findall(r"^batten .*", block, re.M) if language == "sh" else []:
            done = run(*shlex.split(line, comments=True)[1:])
            assert done.status == 0, done.err
    for target in re.findall(r"\]\(([\w./-]+)", read(page)):
        assert (page.parent / target).exists(), target


def in_code(*pages):
    """The whole words and flags that some pages set as code."""
    text = "".join(read(ROOT / "docs" / f"{page}.md") for page in pages)
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.S))
    return set(re.findall(r"--[\w-]+|(?<![\w-])-\w\b|\w+", code))


def test_every_public_name_and_option_is_in_the_manual():
    kinds = batten.Fit, batten.RidgeFit, batten.Selection
    members = {name for kind in kinds for name in dir(kind) if name[0] != "_"}
    options = {
        *inspect.signature(batten.pspline).parameters,
        *inspect.signature(batten.ridge).parameters,
    }
    assert {*batten.__all__, *members, *options} - in_code("api") == set()
    assert set(batten.theory.__all__) - in_code("theory") == set()
    parameters = (own for command in cli.batten.commands.values() for own in command.params)
    flags = {max(own.opts, key=len) for own in parameters if own.opts[0][0] == "-"}
    assert flags - in_code("command-line", "files") == set()
