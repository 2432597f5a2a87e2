"""A refusal, and each vendor's words for a request that exceeds its window."""

from dataclasses import dataclass

from dsh_core.model.jsonio import Json
from dsh_core.testing.provider_rules import Vendor


@dataclass(frozen=True)
class Refusal:
    message: str
    type: str = "invalid_request_error"
    code: str | int | None = None

    @property
    def body(self) -> Json:
        error: Json = {"type": self.type, "message": self.message}
        if self.code is not None:
            error["code"] = self.code
        return {"type": "error", "error": error}


_TOO_LONG: dict[Vendor, Refusal] = {
    "anthropic": Refusal("prompt is too long: {asked} tokens > {most} maximum"),
    "openai": Refusal(
        "This model's maximum context length is {most} tokens. However, your messages resulted in "
        "{asked} tokens. Please reduce the length of the messages.",
        code="context_length_exceeded",
    ),
    "responses": Refusal(
        "Your input exceeds the context window of this model. Please adjust your input and try "
        "again.",
        code="context_length_exceeded",
    ),
    "deepseek": Refusal(
        "This model's maximum context length is {most} tokens. However, you requested {asked} "
        "tokens ({asked} in the messages, 0 in the completion). Please reduce the length of the "
        "messages or completion.",
        code="invalid_request_error",
    ),
    "openrouter": Refusal(
        "This endpoint's maximum context length is {most} tokens. However, you requested about "
        "{asked} tokens.",
        code=400,
    ),
    "gemini": Refusal(
        "The input token count ({asked}) exceeds the maximum number of tokens allowed ({most}).",
        code=400,
    ),
    "mistral": Refusal(
        "Prompt contains {asked} tokens and 0 draft tokens, too large for model with {most} "
        "maximum context length",
    ),
    "kimi": Refusal(
        "Invalid request: Your request exceeded model token limit: {most} (requested: {asked})"
    ),
    "llama.cpp": Refusal(
        "request ({asked} tokens) exceeds the available context size ({most} tokens), try "
        "increasing it",
        type="exceed_context_size_error",
        code=400,
    ),
}


def too_long(vendor: Vendor, asked: int, most: int) -> Refusal:
    form = _TOO_LONG[vendor]
    return Refusal(form.message.format(asked=asked, most=most), form.type, form.code)
