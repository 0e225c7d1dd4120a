"""Refuses a bad evaluator at submission, without running any of the user's code."""

import json
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from islands.core import limits
from islands.errors import JobError, unknown
from islands.evaluators.base import Definition
from islands.evaluators.template import Template, read_template
from islands.space import Space
from islands.space.discrete import Choice
from islands.spec.evaluators import CommandSpec, EvaluatorSpec

_BARE_FIELD = re.compile(r"(?:[-\w]+=)?\{\w+\}")
_CODE_SUFFIXES = (".py", ".sh", ".js", ".rb", ".pl", ".jl", ".R", ".m")  # with braces of their own
_SEARCHED_BYTES = 4 * 2**20
_SEED_CLASH = "clashes with the seed that an evaluator can ask for; rename the variable"


def check_evaluator(
    spec: EvaluatorSpec, space: Space, files: Mapping[str, Path], defined: Mapping[str, Definition]
) -> None:
    if spec.type == "command":
        _check_command(spec, space, files, defined)
        return
    _check_function(spec.function, files)
    if spec.type == "python" and "seed" in space.variables:
        raise JobError("variables.seed", _SEED_CLASH)


def _check_function(reference: str, files: Mapping[str, Path]) -> None:
    module, _, name = reference.partition(":")
    is_file_name = module in files and module.endswith(".py")
    # A module may be named as its file is, such as "2d-model", since it is never written in an import statement.
    if (
        is_file_name
        or not re.fullmatch(r"[-\w]+(\.[-\w]+)*", module)
        or not all(map(str.isidentifier, name.split(".")))
    ):
        raise JobError(
            "evaluator.function",
            f'should be "module:name", such as "wing:simulate" for simulate in wing.py, not {reference!r:.80}',
        )


def _check_command(
    spec: CommandSpec, space: Space, files: Mapping[str, Path], defined: Mapping[str, Definition]
) -> None:
    if not spec.argv[0]:
        raise JobError("evaluator.argv.0", "is empty; name the program")
    if spec.output is not None:
        path = PurePosixPath(spec.output)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in spec.output:
            raise JobError("evaluator.output", 'should be a file inside the call\'s folder, such as "result.json"')
    names = {*space.variables, *defined, "seed"}
    texts = {f"evaluator.argv.{n}": argument for n, argument in enumerate(spec.argv)}
    for field, argument in texts.items():
        if "\0" in argument:
            raise JobError(field, "holds a null character, which no program can be given; remove it")
    room = limits.TEMPLATE_BYTES
    for n, name in enumerate(spec.templates):
        field = f"evaluator.templates.{n}"
        if name not in files:
            raise JobError(field, f"must be among `files`: {unknown('file', name, files)}")
        if (room := room - files[name].stat().st_size) < 0:
            megabytes = limits.TEMPLATE_BYTES // 2**20
            raise JobError(field, f"templates hold at most {megabytes} MiB in all; move the fixed part to another file")
        texts[field] = read_template(files[name])

    templates = {field: Template(text, names) for field, text in texts.items()}
    used = {found.name for template in templates.values() for found in template.fields}
    if "seed" in used and "seed" in space.variables:
        raise JobError("variables.seed", _SEED_CLASH)
    unused = [name for name in space.variables if name not in used]
    if used <= defined.keys() and "templates" not in spec.model_fields_set:
        _check_for_forgotten_templates(spec, space, files)
    for field, template in templates.items():
        _check_fields(template, space, defined, field)
        # Scripts and data have braces of their own, so a name counts as a slip only if a variable is going unused.
        for name in list(dict.fromkeys(template.strangers))[:20] if unused else []:
            if _BARE_FIELD.fullmatch(texts[field]) or get_close_matches(name.lower()[:100], unused[:500], cutoff=0.8):
                raise JobError(field, f"{{{name:.100}}} is an {unknown('variable', name[:100], unused)}")


def _check_for_forgotten_templates(spec: CommandSpec, space: Space, files: Mapping[str, Path]) -> None:
    """A deck that is left unfilled gives every candidate one score, and the job a meaningless answer."""
    room = _SEARCHED_BYTES
    for name, path in files.items():
        is_code = path.suffix in _CODE_SUFFIXES or PurePosixPath(name) == PurePosixPath(spec.argv[0])
        if is_code or path.stat().st_size > room:
            continue
        room -= path.stat().st_size
        text = re.sub(r"\$\{", "", read_template(path))
        if {found.name for found in Template(text, space.variables).fields} == space.variables.keys():
            mend = f"add templates = [{json.dumps(name)}] to fill them in, or templates = [] to leave them"
            raise JobError("evaluator.templates", f"{name} has a {{field}} for every variable; {mend}")


def _check_fields(template: Template, space: Space, defined: Mapping[str, Definition], field: str) -> None:
    for found in dict.fromkeys(template.fields):
        variable = space.variables.get(found.name)
        sample = variable.show(variable.decode(variable.low[None])[0]) if variable else 0
        if found.name in defined:
            sample = defined[found.name].sample()
            if defined[found.name].read is None:
                mend = f"write {{{{{found.name}}}}} for the text itself"
                raise JobError(field, f"{{{found.name}}} is defined by outputs, which come after the call; {mend}")
        if found.element is not None and (not isinstance(sample, list) or found.element >= len(sample)):
            mend = f"has elements 0 to {len(sample) - 1}" if isinstance(sample, list) else "is not an array"
            raise JobError(field, f"{{{found.name}[{found.element}]}} does not exist: {found.name} {mend}")
        try:
            for value in variable.options if isinstance(variable, Choice) else [sample]:
                found._replace(element=None if isinstance(variable, Choice) else found.element).write(value)
        except (TypeError, ValueError):
            raise JobError(
                field,
                f"the format {found.format!r} does not suit {found.name}; d is for whole numbers, e, f, g for any",
            ) from None
