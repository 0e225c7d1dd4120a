import json

import pytest

from islands.core import limits
from islands.errors import JobError, JobFailed
from islands.evaluators.template import Template
from tests.evaluators.calling import call, summary

VARIABLES = {
    "length": {"type": "real", "low": 0, "high": 9},
    "v": {"type": "int", "low": 0, "high": 9, "size": 2},
    "alloy": {"type": "choice", "options": ["al", "$(exit 1); {length}"]},
}


def shell(script, *arguments):
    return ["sh", "-c", script, "sh", *arguments]


def test_variables_arrive_on_standard_input_in_arguments_and_in_templates(evaluator, tmp_path):
    argv = shell(f'cat > {tmp_path}/in; cp deck {tmp_path}; printf "%s|" "$@" > {tmp_path}/argv; echo 1')
    argv += ["{alloy}", "-l={length}", "{seed}", "{}"]
    deck = b'\xe9 {"a": {length}}\r\n{v[1]:3d}'
    opened = evaluator(files={"deck": deck}, variables=VARIABLES, argv=argv, templates=["deck"])
    assert summary(call(opened, [[0.1, 3, 4, 1]])) == [1]
    assert json.loads((tmp_path / "in").read_text()) == {"length": 0.1, "v": [3, 4], "alloy": "$(exit 1); {length}"}
    assert (tmp_path / "argv").read_text() == "$(exit 1); {length}|-l=0.1|100|{}|"
    assert (tmp_path / "deck").read_bytes() == b'\xe9 {"a": 0.1}\r\n  4'


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{x} {v} {v[0]} {v:.1f} {x:+.2e}", "0.5 [1, 2] 1 1.0 2.0 +5.00e-01"),
        ("{{x}} {{other}} {other} { x } {x:1} {} }{", "{x} {{other}} {other} { x } {x:1} {} }{"),
        ('{"a":{x}} {{x}, 1}', '{"a":0.5} {0.5, 1}'),
    ],
)
def test_only_fields_are_filled(text, filled):
    assert Template(text, {"x", "v"}).fill({"x": 0.5, "v": [1, 2]}) == filled


def test_replies_and_failures(evaluator):
    script = """case {x} in
        0) printf 'noise\\n{"value": 2.5, "note": "ok"}\\r\\n\\n  \\n';;
        1) echo 'no licence' >&2; echo 1; exit 3;;
        2) kill -SEGV $$;;
        3) echo finished;;
        4) ;;
        5) echo 'still meshing' >&2; sleep 60;;
        6) yes | head -c 60000000; yes | head -c 100000 >&2; echo 6;;
        7) sleep 300 & echo 7;;
    esac"""
    outcomes = call(evaluator(argv=shell(script), retries=0), [0, 1, 2, 3, 4, 6, 7])
    assert summary(outcomes) == [2.5, "error", "crash", "error", "error", 6, 7]
    assert outcomes[0].outputs["note"] == "ok"
    causes = ["status 3; it last printed:\nno licence", "SIGSEGV", "'finished'", "missing"]
    assert all(words in outcome.cause for outcome, words in zip(outcomes[1:5], causes, strict=True))
    (late,) = call(evaluator(argv=shell(script), timeout=1), [5])
    assert late.failure == "timeout" and "still meshing" in late.cause


def test_an_endless_line_is_refused(evaluator):
    argv = ["head", "-c", str(limits.EVALUATOR_OUTPUT_BYTES + 1), "/dev/zero"]
    assert "more than 16 MiB" in call(evaluator(argv=argv, retries=0), [1])[0].cause


def test_an_output_file_is_never_left_from_the_last_call(evaluator):
    argv = shell("echo 9; test {x} = 2 || { mkdir out; echo {x} > out/result; }")
    outcomes = call(evaluator(argv=argv, output="out/result"), [1, 2, 3])
    assert summary(outcomes) == [1, "error", 3] and "did not write out/result" in outcomes[1].cause


def test_no_call_spoils_the_next_and_untouched_files_are_not_copied_again(evaluator, tmp_path):
    script = """#!/bin/sh
        echo "{\\"seen\\": \\"$(cat a d/b)$(echo * d/*)\\", \\"inode\\": $(ls -i big | awk '{print $1}')}"
        case $1 in
            0) printf X > a;;
            1) rm -r d; touch new;;
            2) rm a; ln -s big a; chmod 0 d;;
            3) cp -p a t; printf Y > a; touch -r t a;;
        esac
    """
    files = {"run": script, "a": "A", "d/b": "B", "big": b"0" * 10**6}
    outcomes = call(evaluator(files=files, argv=["run", "{x}"]), range(5))
    assert {outcome.outputs["seen"] for outcome in outcomes} == {"ABa big d model.py run d/b"}
    assert len({outcome.outputs["inode"] for outcome in outcomes}) == 1
    assert (tmp_path / "files0/a").read_text() == "A"


def test_a_missing_program_fails_the_job(evaluator):
    with pytest.raises(JobFailed, match=r"on node .*'no-such-program' cannot be started"):
        call(evaluator(argv=["no-such-program"]), [1])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"argv": [""]}, "argv.0"),
        ({"argv": ["a", "\0"]}, "argv.1"),
        ({"argv": ["a", "--l={lenght}"]}, "argv.1.*did you mean 'length'"),
        ({"argv": ["a", "{q}"]}, "argv.1.*unknown variable 'q'"),
        ({"argv": ["a", "{v[2]}"]}, "elements 0 to 1"),
        ({"argv": ["a", "{length[0]}"]}, "not an array"),
        ({"argv": ["a", "{alloy:.2f}"]}, "does not suit"),
        ({"argv": ["a", "{length:d}"]}, "does not suit"),
        ({"templates": ["dek"]}, "templates.0.*did you mean 'deck'"),
        ({"templates": ["deck"]}, "templates.0.*did you mean 'alloy'"),
        *(({"output": name}, "evaluator.output") for name in ("../x", "/etc/passwd", "", ".", "a/../../x")),
    ],
)
def test_a_bad_command_is_refused_at_submission(evaluator, table, words):
    with pytest.raises(JobError, match=words):
        evaluator(files={"deck": "MATERIAL {Alloy}"}, variables=VARIABLES, **{"argv": ["a"]} | table)


def test_a_scripts_own_braces_are_not_taken_for_slips(evaluator):
    argv = shell("lengths=4; echo ${lengths} | awk '{print}'")
    assert summary(call(evaluator(variables=VARIABLES, argv=argv), [[0, 0, 0, 0]])) == [4]
