"""The OpenAPI description of request bodies. Routes read those themselves, to give errors in a job's own terms."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic.json_schema import models_json_schema

from islands.algorithms import ALGORITHMS
from islands.applications import APPLICATIONS
from islands.spec.base import Model, Whole
from islands.spec.job import Job, Parallelism, Stop

_REFERENCE = "#/components/schemas/{model}"


class Resumption(Model):
    stop: Stop | None = None


class Changes(Model):
    """What is left out stays as it is."""

    name: str | None = None
    priority: Whole | None = None
    parallelism: Parallelism | None = None


def body_of(model: str | None, required: bool) -> dict[str, Any]:
    """A JSON body of the model of that name, or else raw bytes."""
    content: dict[str, Any] = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    if model:
        content = {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model)}}}
    return {"requestBody": {"required": required, "content": content}}


def describe_api(app: FastAPI) -> dict[str, Any]:
    """Algorithms, their operators and ready-made problems come from their registrations."""
    if app.openapi_schema:
        return app.openapi_schema
    algorithms = {name: ALGORITHMS.find(name).Settings for name in ALGORITHMS}
    problems = [APPLICATIONS.find(name).problem.Spec for name in APPLICATIONS]
    models: list[type[Model]] = [Job, Resumption, Changes, *algorithms.values(), *problems]
    references, definitions = models_json_schema([(model, "validation") for model in models], ref_template=_REFERENCE)
    keys = definitions["$defs"]["Job"]["properties"]
    named = [
        {"allOf": [references[settings, "validation"], {"properties": {"name": {"const": name}}}]}
        for name, settings in algorithms.items()
    ]
    keys["algorithm"]["anyOf"] = [*named, {"type": "array", "minItems": 1, "items": {"anyOf": named}}]
    keys["problem"]["anyOf"] = [*(references[spec, "validation"] for spec in problems), {"type": "null"}]
    app.openapi_schema = get_openapi(title=app.title, version=app.version, routes=app.routes)
    app.openapi_schema["components"]["schemas"] |= definitions["$defs"]
    return app.openapi_schema
