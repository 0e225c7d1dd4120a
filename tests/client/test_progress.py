from islands.client.progress import show_progress

STATUS = {"progress": 0.5, "evaluations": 1200, "best": {"objectives": {"cost": 2.5}, "feasible": True}}


def bar_for(status, monkeypatch, capsys):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200"}.items():
        monkeypatch.setenv(name, value)
    with show_progress() as show:
        show(STATUS | status)
    return capsys.readouterr().err


def test_the_bar_gives_what_a_job_waits_for_in_place_of_the_time_left(monkeypatch, capsys):
    assert "best 2.5, 5.0 s left" in bar_for({"seconds_left": 5}, monkeypatch, capsys)
    shown = bar_for({"seconds_left": 5, "waiting": "compiling \x1b]0;[bold]"}, monkeypatch, capsys)
    assert r"1,200 evaluations, best 2.5, waiting: compiling \x1b]0;[bold]" in shown and "left" not in shown


def test_the_bar_gives_the_calls_in_flight_and_the_notes(monkeypatch, capsys):
    shown = bar_for({"busy": 8, "repeatable": False, "notes": ["node-3 is set aside"]}, monkeypatch, capsys)
    assert "8 running, best 2.5, not repeatable" in shown and "node-3 is set aside" in shown
