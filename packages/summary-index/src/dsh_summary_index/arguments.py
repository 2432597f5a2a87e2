"""The tools' arguments. Their schemas are in every request, so the words are few."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


def _names_and_types_only(schema: dict[str, Any]) -> None:
    """A model need not know the defaults, and an error tells it of a bound."""
    for field in schema["properties"].values():
        for part in (field, *field.get("anyOf", ())):
            part.pop("default", None)
            part.pop("minimum", None)


class _Arguments(BaseModel):
    model_config = ConfigDict(
        defer_build=True, coerce_numbers_to_str=True, json_schema_extra=_names_and_types_only
    )


class SearchArguments(_Arguments):
    query: str = ""
    status: Literal["admitted", "quarantined", "all"] = "admitted"
    limit: int = Field(8, ge=1)


class ReadArguments(_Arguments):
    action: Literal["entry", "event", "search"] | None = None
    entry_id: str | None = None
    seq: int | None = None
    query: str | None = None
    offset: int = Field(0, ge=0)
    limit: int | None = Field(None, ge=1)


class ProbeArguments(_Arguments):
    # `export` is for people. It has no size limit, so the model is not offered it.
    action: Literal["status", "run", "questions", "export"] = Field(
        "status", json_schema_extra={"enum": ["status", "run", "questions"]}
    )
    entry_id: str | None = None
    limit: int = Field(12, ge=1)
