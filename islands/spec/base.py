"""What all parts of a job share: strict keys, and errors that name the field and the mend."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from islands.errors import JobError, unknown


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean)]


class Model(BaseModel):
    """A validator may raise `JobError` with a field relative to its model, or `ValueError` for the model itself."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key not in cls.model_fields:
                    raise JobError(str(key), unknown("key", key, cls.model_fields))
        return data


M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], data: Any, field: str = "") -> M:
    """Validates `data`, which stands at `field` in the job, and raises its most specific fault as a `JobError`."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = [_explain(fault, data) for fault in error.errors(include_url=False)[:100]]
    # A union reports one fault for each of its forms; the deepest belongs to the form that the user meant.
    siblings = [fault for fault in faults if fault[0][: len(faults[0][0])] == faults[0][0]]
    path, message = max(siblings, key=lambda fault: len(fault[0]))
    if len(path) > 1 and path[-1] in model.model_fields and message.startswith(("unknown key", "should be a table")):
        message = f"`{path[-1]}` belongs at the top level; in TOML, move it above the first [heading]"
    raise JobError(".".join(part for part in [field, *path] if part), message)


def _explain(fault: Any, data: Any) -> tuple[list[str], str]:
    path = []
    for part in fault["loc"]:  # which also holds the names of union members: they are not in the data
        in_table = isinstance(data, dict) and part in data
        if in_table or (isinstance(data, list) and isinstance(part, int) and part < len(data)):
            path.append(str(part))
            data = data[part]
    context = fault.get("ctx", {})
    cause = context.get("error")
    if isinstance(cause, JobError):
        return [*path, cause.field], cause.message
    if cause is not None:
        return path, str(cause)
    if fault["type"] == "missing":
        return [*path, str(fault["loc"][-1])], "is missing; add it"
    if fault["type"] in ("union_tag_invalid", "union_tag_not_found"):
        key = context["discriminator"].strip("'")
        if "tag" not in context:
            return [*path, key], "is missing; add it"
        return [*path, key], unknown(key, context["tag"], context["expected_tags"].replace("'", "").split(", "))
    if fault["type"] == "too_long":
        return path, f"holds too many entries; the most is {context['max_length']:,}"
    wanted = "should be a table" if fault["type"].startswith("model_") else fault["msg"].removeprefix("Input ")
    return path, f"{wanted}, not {fault['input']!r:.60}"
