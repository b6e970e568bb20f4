"""The man pages and the completion agree with --help."""

import re

import pytest

from support.programs import ISOTUNE, ISOTUNED
from support.projects import run, unpack_tarball


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    return unpack_tarball(tmp_path_factory.mktemp("manuals") / "prefix") / "share"


def commands():
    found = re.findall(r"^  ([a-z]+) ", run(ISOTUNE, "--help"), re.MULTILINE)
    assert {"tune", "stop"} < set(found)
    return found


def options_in(text):
    return set(re.findall(r"(?:^ +|, )(--[a-z-]+)", text, re.MULTILINE))


def render(page):
    text = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", page)
    assert "warning:" not in text and not re.search("@[A-Z]+@", text)
    return text


def complete(share, *words):
    script = """. "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _isotune "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    return run(
        "bash", "-c", script, "-", share / "bash-completion/completions/isotune", *words
    ).split()


def test_every_command_has_its_options_in_the_man_page(share):
    general, *sections = render(share / "man/man1/isotune.1").split("\n   isotune ")
    # The last one is followed by the page's other parts, whose headings are not indented.
    sections = {section.split()[0]: re.split(r"\n(?=\S)", section)[0] for section in sections}
    assert list(sections) == commands()
    for name, section in sections.items():
        assert options_in(general + section) == options_in(run(ISOTUNE, name, "--help")), name


def test_the_daemon_has_its_options_in_the_man_page_and_the_completion(share):
    options = options_in(run(ISOTUNED, "--help"))
    assert "--state" in options
    assert options_in(render(share / "man/man8/isotuned.8")) == options
    assert set(complete(share, ISOTUNED, "--")) == options


def test_commands_and_options_complete(share):
    assert complete(share, ISOTUNE, "") == commands()
    assert complete(share, ISOTUNE, "tu") == ["tune"]
    assert complete(share, ISOTUNE, "tune", "jo") == []  # Bash then offers files.
    for name in commands():
        assert set(complete(share, ISOTUNE, name, "--")) == options_in(run(ISOTUNE, name, "--help"))


@pytest.mark.parametrize(
    "command, option",
    [
        ("tune", "--strategy"),
        ("tune", "--isolation"),
        ("best", "--fallback"),
        ("results", "--format"),
        ("status", "--format"),
    ],
)
def test_completed_values_are_those_of_the_help(share, command, option):
    values = complete(share, ISOTUNE, command, option, "")
    assert values and values == complete(share, ISOTUNE, command, option, "=", "")
    assert option != "--format" or ("json" in values and "or" not in values)
    assert set(values) <= set(re.findall(r"[\w-]+", run(ISOTUNE, command, "--help")))
