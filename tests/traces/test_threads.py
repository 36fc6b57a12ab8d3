import pytest

from mobility_core.errors import SettingsError
from mobility_core.execution.sql import connect
from mobility_core.execution.threads import thread_count


def test_one_variable_sets_the_threads_of_python_and_of_duckdb(monkeypatch, tmp_path):
    monkeypatch.setenv("MOBILITY_THREADS", "3")
    assert thread_count() == 3
    with connect(tmp_path) as db:
        assert db.sql("SELECT current_setting('threads')").fetchall() == [(3,)]


@pytest.mark.parametrize("text", ["0", "-1", "many", "2.5"])
def test_an_impossible_number_of_threads_is_refused(monkeypatch, text):
    monkeypatch.setenv("MOBILITY_THREADS", text)
    with pytest.raises(SettingsError, match="MOBILITY_THREADS cannot be"):
        thread_count()
