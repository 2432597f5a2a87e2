"""The tools' arguments. Their schemas are in every request, so the words are few."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Arguments(BaseModel):
    model_config = ConfigDict(defer_build=True, coerce_numbers_to_str=True)


class SearchArguments(_Arguments):
    query: str = Field("", description="Plain text. Omit to list compactions.")
    status: Literal["admitted", "quarantined", "all"] = Field(
        "admitted", description="Filters compactions, never history."
    )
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
