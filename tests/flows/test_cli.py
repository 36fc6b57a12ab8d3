"""The command line itself: its options, its exit statuses and its shell completion."""

import pytest

from flows import cli
from flows.workspace import scaffold
from tests.workspaces import run


def status_of(*arguments):
    with pytest.raises(SystemExit) as stopped:
        cli.main(arguments)
    return stopped.value.code


@pytest.mark.parametrize(
    "arguments",
    [
        "new --events a b --cells c",
        "--events a b --cells c new",
        "new --cells c --events a --events b",
        "--cells c new --events=a --events b",
    ],
)
def test_events_takes_several_values_as_a_shell_expands_them(monkeypatch, arguments):
    calls = []
    monkeypatch.setattr(scaffold, "create_workspace", lambda *given: calls.append(given))
    assert status_of("init", *arguments.split()) == 0
    ((folder, events, cells, _),) = calls
    assert (str(folder), list(map(str, events)), list(map(str, cells))) == ("new", ["a", "b"], ["c"])


@pytest.mark.parametrize(
    "arguments",
    [
        "nonsense",
        "init new",
        "init new --demo --events a",
        "add",
        "score a.csv",
        "score a.csv --out b.csv --top many",
        "promote next-location",
        "promote next-location 1 --unpin",
        "retire",
        "retire --format 2",
        "serve --format xml",
        "stage nonsense",
    ],
)
def test_bad_usage_exits_with_2(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    assert status_of(*arguments.split()) == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("typed", "offered"), [("mobility up", "upgrade"), ("mobility score --ho", "--horizon")])
def test_the_shell_completes_commands_and_options(tmp_path, typed, offered):
    asked = {"_MOBILITY_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert run(tmp_path, "mobility", **asked).split() == [offered]
