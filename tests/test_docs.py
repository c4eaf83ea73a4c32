"""Every example in the manual runs, and every link leads somewhere."""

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


def test_every_public_name_and_option_is_in_the_manual():
    api, theory, commands = (
        read(ROOT / "docs" / f"{name}.md") for name in ("api", "theory", "command-line")
    )
    commands += read(ROOT / "docs" / "files.md")
    members = [
        name for kind in (batten.Fit, batten.RidgeFit, batten.Selection) for name in dir(kind)
    ]
    assert not [name for name in batten.__all__ + members if name[0] != "_" and name not in api]
    assert not [name for name in batten.theory.__all__ if name not in theory]
    flags = [
        max(option.opts, key=len)
        for command in cli.batten.commands.values()
        for option in command.params
    ]
    assert not [flag for flag in flags if flag[0] == "-" and flag not in commands]
