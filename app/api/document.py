"""The OpenAPI document: the parts that FastAPI cannot infer from the routes."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from app import errors
from app.api import requests
from app.api.authorization import declare_role
from app.api.problems import MEDIA_TYPE, Problem
from app.api.requests import BASE64_IMAGE, IMAGE_FIELDS, RequestBody
from app.gallery.keys import Role

Schema = dict[str, Any]
ErrorType = type[errors.LarkfaceError]

_SCHEMAS = "#/components/schemas/"
FILE_SCHEMA = {"type": "string", "format": "binary"}
# openapi-python-client also needs an optional parameter on a route with two media types:
# without one, the module that it writes lacks an import.
_REQUEST_ID = {
    "name": "X-Request-ID",
    "in": "header",
    "description": "Echoed in the response and logged. Generated if absent.",
    "schema": {"type": "string"},
}
_EXAMPLES: dict[ErrorType, errors.LarkfaceError] = {
    type(error): error
    for error in (
        errors.Unauthorized("The API key is unknown or revoked."),
        errors.Forbidden("This endpoint needs the role `admin`. This key has the role `verify`."),
        errors.UnknownSubject.from_id("Ada"),
        errors.UnknownFace("'Ada' has no face with that id.", "id"),
        errors.UnknownCollection("There is no collection 'north-site'.", "collection"),
        errors.SubjectExists("'Ada' exists. Set `merge` to combine the two.", "subject"),
        errors.UploadTimeout("The upload took over 120 s."),
        errors.DifferentPerson("This face does not resemble the other faces of 'Ada'.", "image"),
        errors.StaleTemplate("The template was made by another model.", "reference_template"),
        errors.TooLarge("The file is larger than the limit of 25 MB.", "image"),
        errors.UnsupportedImage("The file is a PDF.", "image"),
        errors.NoFace("No face was found.", "image"),
        errors.MultipleFaces("The photo shows several faces. Set `face`.", "image"),
        errors.LowQuality("The photo is too dark.", "image", ["too_dark"]),
        errors.InvalidRequest("`image` is missing.", "image"),
        errors.Overloaded("The service has more work than it can queue."),
        errors.StorageUnavailable("The gallery's database cannot be used now."),
    )
}

# Authentication reads the database, so every route that needs a key can raise these.
COMMON_ERRORS = (
    errors.Unauthorized,
    errors.Forbidden,
    errors.Overloaded,
    errors.StorageUnavailable,
)
_BODY_ERRORS = (*COMMON_ERRORS, errors.InvalidRequest, errors.UploadTimeout, errors.TooLarge)
IMAGE_ERRORS = (errors.UnsupportedImage, errors.NoFace, errors.MultipleFaces, errors.LowQuality)


def describe_errors(*error_types: ErrorType) -> dict[int | str, Schema]:
    """The error responses of a route, with an example of each code."""
    by_status: dict[int, Schema] = {}
    for error_type in sorted(error_types, key=lambda error_type: error_type.status):
        example = Problem.from_error(_EXAMPLES[error_type]).model_dump()
        by_status.setdefault(error_type.status, {})[error_type.code] = {"value": example}
    responses: dict[int | str, Schema] = {
        status: {
            "description": ", ".join(f"`{code}`" for code in examples),
            "content": {
                MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}, "examples": examples}
            },
        }
        for status, examples in by_status.items()
    }
    if 503 in responses:
        header = {"description": "Seconds to wait.", "schema": {"type": "integer"}}
        responses[503]["headers"] = {"Retry-After": header}
    return responses


def describe_request_body(
    body_type: type[RequestBody], role: Role, *error_types: ErrorType
) -> Schema:
    """The `responses` and `openapi_extra` arguments of a route with a body."""
    schema = {"$ref": _SCHEMAS + body_type.__name__}
    content: Schema = {"application/json": {"schema": schema, "example": body_type.example}}
    if "image" in body_type.model_fields:
        # First, since Swagger UI selects the first media type, and this one has file inputs.
        form = {"schema": {"$ref": _SCHEMAS + _get_form_name(body_type)}}
        content = {"multipart/form-data": form, **content}
    return {
        "responses": describe_errors(*_BODY_ERRORS, *error_types),
        "openapi_extra": {
            **declare_role(role),
            "parameters": [_REQUEST_ID],
            "requestBody": {"required": True, "content": content},
        },
    }


def _get_form_name(body_type: type[RequestBody]) -> str:
    return body_type.__name__.removesuffix("Request") + "Form"


def _replace_base64_with_files(schema: Any) -> Any:
    """A copy of a JSON body's schema, with a file wherever it has base64."""
    if not isinstance(schema, dict):
        return schema
    if BASE64_IMAGE.items() <= schema.items():
        return FILE_SCHEMA
    return {key: _replace_base64_with_files(value) for key, value in schema.items()}


def _build_form_schema(body_type: type[RequestBody], schemas: Schema) -> Schema:
    form: Schema = _replace_base64_with_files(schemas[body_type.__name__])
    for name, field in form["properties"].items():
        if field.get("type") == "object":
            field["type"], field["contentMediaType"] = "string", "application/json"
            del field["additionalProperties"]
        # Without an example, Swagger UI fills an optional input with "string" or 0, and sends it.
        if body_type.model_fields[name].default is None and name not in IMAGE_FIELDS:
            field["examples"] = [""]
    return form | {"title": _get_form_name(body_type)}


def complete_document(app: FastAPI) -> None:
    """Add the body schemas and the security scheme when the document is first requested."""
    infer_document = app.openapi

    def build_document() -> Schema:
        if app.openapi_schema is not None:
            return app.openapi_schema
        document = infer_document()
        body_types = [model for name, model in vars(requests).items() if name.endswith("Request")]
        _, definitions = models_json_schema(
            [(model, "validation") for model in (Problem, *body_types)],
            ref_template=_SCHEMAS + "{model}",
        )
        schemas = document["components"]["schemas"]
        schemas |= definitions["$defs"]
        for body_type in body_types:
            for field in schemas[body_type.__name__]["properties"].values():
                if field.get("default", "") is None:
                    del field["default"]
            if "image" in body_type.model_fields:
                schemas[_get_form_name(body_type)] = _build_form_schema(body_type, schemas)
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}, {}]
        return document

    app.openapi = build_document  # type: ignore[method-assign]
