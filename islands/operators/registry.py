"""The registered operators, and the settings fields through which a job names them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast

from pydantic_core import core_schema

from islands.errors import JobError, unknown
from islands.space import Kind
from islands.spec.base import Model, parse


class Operator(Model):
    """An operator's fields are its parameters, and its docstring is its entry in docs/operators.md.

    Each declares its own name, as in `name: Literal["sbx"] = "sbx"`, and extends one of islands.operators.roles.
    """

    role: ClassVar[str]
    fits: ClassVar[tuple[Kind, ...]] = ()  # empty for the roles that never look at genes
    default_for: ClassVar[tuple[Kind, ...]] = ()

    name: str


Registered = TypeVar("Registered", bound=type[Operator])

# Role to name to classes. A name has several classes when different kinds need different kernels.
OPERATORS: dict[str, dict[str, list[type[Operator]]]] = {}


def register(*fits: Kind, default_for: tuple[Kind, ...] = ()) -> Callable[[Registered], Registered]:
    """Offers an operator for these kinds of gene. To give a name a kernel for another kind, register a subclass."""

    def add(operator: Registered) -> Registered:
        operator.fits, operator.default_for = fits, default_for
        fields = cast(type[Operator], operator).model_fields
        name = fields["name"].default
        namesakes = OPERATORS.setdefault(operator.role, {}).setdefault(name, [])
        for other in namesakes:
            if not fits or set(fits) & set(other.fits) or set(fields) != set(other.model_fields):
                raise ValueError(f"each {operator.role} named {name!r} needs its own kinds and the same parameters")
        namesakes.append(operator)
        return operator

    return add


def read(role: str, given: Any, field: str = "") -> Any:
    """The operator that a name or a table asks for."""
    if isinstance(given, Operator):
        return given
    if isinstance(given, str):
        table, name_field = {"name": given}, field
    elif isinstance(given, dict):
        table, name_field = given, f"{field}.name".lstrip(".")
    else:
        raise JobError(field, f"should be the name of a {role}, or a table of `name` and parameters")
    if "name" not in table:
        raise JobError(name_field, f"is missing; use one of: {', '.join(sorted(OPERATORS[role]))}")
    if not isinstance(table["name"], str) or table["name"] not in OPERATORS[role]:
        raise JobError(name_field, unknown(role, table["name"], OPERATORS[role]))
    return parse(OPERATORS[role][table["name"]][0], table, field)


def fitting(role: str, kind: Kind) -> dict[str, Any]:
    """Name to class, for the operators of a role that fit a kind."""
    return {name: cls for name, namesakes in OPERATORS[role].items() for cls in namesakes if kind in cls.fits}


def default(role: str, kind: Kind) -> Any:
    """A kind's default operator, or None, as for crossing machines."""
    return next((cls() for cls in fitting(role, kind).values() if kind in cls.default_for), None)


@dataclass(frozen=True)
class Named:
    """Marks a settings field, as `Annotated[Any, Named(role)]`, to hold an operator given by name or as a table."""

    role: str
    several: bool = False  # a list of them is allowed too

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(self._read)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        names = OPERATORS[self.role]
        forms = [{"type": "string", "enum": list(names)}]
        forms += [namesakes[0].model_json_schema() | {"required": ["name"]} for namesakes in names.values()]
        return {"anyOf": [*forms, {"type": "array", "items": {"anyOf": forms}}] if self.several else forms}

    def _read(self, given: Any) -> Any:
        if given is None and self.several:
            return None
        if isinstance(given, list) and self.several:
            return [read(self.role, entry, str(place)) for place, entry in enumerate(given)]
        return read(self.role, given)
