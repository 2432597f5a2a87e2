import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_core.formats.provider_errors import error_from_exception, read_error
from dsh_core.model.provider_error import ProviderError

TOO_LONG = "prompt is too long: 213462 tokens > 200000 maximum"
WINDOW = "This model's maximum context length is 32768 tokens."

# The wording, the limit and what was requested.
SIZES = [
    (TOO_LONG, 200_000, 213_462),
    ("input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000, decrease input "
     "length or `max_tokens` and try again", 200_000, 209_573),
    (f"{WINDOW} However, your messages resulted in 40000 tokens. Please reduce the length of the "
     "messages.", 32_768, 40_000),
    (f"{WINDOW} However, you requested 41000 tokens (40000 in the messages, 1000 in the "
     "completion). Please reduce the length of the messages or completion.", 32_768, 41_000),
    (f"{WINDOW} However, you requested 8192 output tokens and your prompt contains at least 24577 "
     "input tokens, for a total of at least 32769 tokens.", 32_768, 32_769),
    ("'max_tokens' or 'max_completion_tokens' is too large: 8000. This model's maximum context "
     "length is 32768 tokens and your request has 30000 input tokens (8000 > 32768 - 30000).",
     32_768, 38_000),
    ("This endpoint's maximum context length is 128000 tokens. However, you requested about 140000 "
     "tokens (139000 of text input, 1000 of tool input).", 128_000, 140_000),
    ("Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 300000 "
     "tokens.", 272_000, 300_000),
    ("The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
     1_048_575, 1_196_265),
    ("This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
     131_072, 537_812),
    ("Input length 131393 exceeds the maximum allowed input length of 131,040 tokens.",
     131_040, 131_393),
    ("Input length (265330) exceeds model's maximum context length (262144).", 262_144, 265_330),
    ("The input (40000 tokens) is longer than the model's context length (32768 tokens).",
     32_768, 40_000),
    ("prompt token count of 140000 exceeds the limit of 128000", 128_000, 140_000),
    ("Your request exceeded model token limit: 262144 (requested: 300000)", 262_144, 300_000),
    ("Prompt contains 140000 tokens and 0 draft tokens, too large for model with 131072 maximum "
     "context length", 131_072, 140_000),
    ("request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
     8192, 9000),
    ("Prompt has 5,958,968 tokens, but the configured context size is 256,000 tokens",
     256_000, 5_958_968),
    ("litellm.ContextWindowExceededError: Context Window exceeded for given call.\nModel=qwen, "
     "Max Input Tokens=262144, Got=265262", 262_144, 265_262),
    ("Range of input length should be [1, 129024]", 129_024, None),
    ("Your input exceeds the context window of this model.", None, None),
    ("Input is too long for requested model.", None, None),
    ("Please reduce the length of the messages or completion.", None, None),
    ("invalid params, context window exceeds limit (2013)", None, None),
    ("Prompt exceeds max length", None, None),
    ("Request payload size exceeds the limit: 20971520 bytes.", None, None),
    ("messages.2.content.0: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes", None, None),
    ("Invalid 'messages[3].content': string too long. Expected a string with maximum length "
     "10485760, but got a string with length 12000000 instead.", None, None),
]  # fmt: skip

WORDINGS = {
    "pairing": [
        "messages.33: `tool_use` ids were found without `tool_result` blocks immediately after: "
        "toolu_01. Each `tool_use` block must have a corresponding `tool_result` block in the next "
        "message.",
        "messages.2.content.0: unexpected `tool_use_id` found in `tool_result` blocks: toolu_01.",
        "messages.1.content.2: `tool_use` ids must be unique",
        "An assistant message with 'tool_calls' must be followed by tool messages responding to "
        "each 'tool_call_id'.",
        "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'",
        "Invalid parameter: 'tool_call_id' of 'call_1' not found in 'tool_calls' of previous "
        "message.",
        "No tool output found for function call call_1.",
        "Not the same number of function calls and responses",
        "Please ensure that the number of function response parts is equal to the number of "
        "function call parts of the function call turn.",
        "Expected toolResult blocks at messages.2.content for the following Ids: tooluse_1",
        "invalid params, tool call result does not follow tool call (2013)",
        "messages.3: the calls ['a', 'b'] have no results",
        "messages.3: the result call_1 answers no call",
    ],
    "signature": [
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a "
        "different conversation.",
        "messages.7.content.46: `thinking` or `redacted_thinking` blocks in the latest assistant "
        "message cannot be modified. These blocks must remain as they were in the original "
        "response.",
        "messages.1.content.0.thinking.signature: Field required",
        "Function call is missing a thought_signature in functionCall parts. This is required for "
        "tools to work correctly. Additional data, function call `default_api:Task` , position 2.",
        "Corrupted thought signature.",
        "messages.3: the history ahead of a signature has changed",
    ],
    "reasoning": [
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
        "Missing `reasoning_content` field in the assistant message at message index 2.",
        "thinking is enabled but reasoning_content is missing in assistant tool call message at "
        "index 2",
        "messages.129.content.0.type: Expected `thinking` or `redacted_thinking`, but found "
        "`text`. When `thinking` is enabled, a final `assistant` message must start with a "
        "thinking block (preceeding the lastmost set of `tool_use` and `tool_result` blocks).",
    ],
    "roles": [
        "Conversation roles must alternate user/assistant/user/assistant/...",
        'messages: roles must alternate between "user" and "assistant", but found multiple "user" '
        "roles in a row",
        "After the (optional) system message(s), user and assistant roles should be alternating.",
        "Unexpected role 'user' after role 'tool'",
        "Expected last role User or Tool (or Assistant with prefix True) for serving but got "
        "assistant",
        "deepseek-reasoner does not support successive user or assistant messages (messages[1] and "
        "messages[2] in your input).",
        'messages: first message must use the "user" role',
        "System message must be at the beginning.",
        "This model does not support assistant message prefill. The conversation must end with a "
        "user message.",
    ],
    "tools": [
        "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an "
        "array with length 131 instead.",
        "Tools with mixed values for 'strict' are not allowed.",
        "tools: Tool names must be unique.",
        "Invalid schema for function 'get_me': In context=(), object schema missing properties.",
        "Invalid schema for function 'check_quota': In context=('properties', 'billing'), schema "
        "must have a 'type' key.",
        "tools.3.custom.input_schema.properties.temperature: JSON schema is invalid.",
        'Invalid JSON payload received. Unknown name "additionalProperties" at '
        "'tools[0].function_declarations[0].parameters': Cannot find field.",
        "registry.ollama.ai/library/deepseek-r1:1.5b does not support tools",
        '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
        "This model doesn't support tool use in streaming mode.",
    ],
    "invalid": [
        "messages.1.content.0: text content blocks must be non-empty",
        "messages: at least one message is required",
        "A maximum of 4 blocks with cache_control may be provided. Found 5.",
        "Invalid 'messages[1].tool_calls[0].id': string too long. Expected a string with maximum "
        "length 40, but got a string with length 51 instead.",
        "Tool call id was call_1 but must be a-z, A-Z, 0-9, with a length of 9.",
        "'messages.2' : for 'role:assistant' the following must be satisfied[('messages.2' : "
        "property 'reasoning_content' is unsupported)]",
        "Request contains an invalid argument.",
        "Invalid schema for response_format 'answer': 'required' is required to be supplied.",
        "messages.1.content.1.tool_use.input.temperature: Input should be a valid string",
        "tool call validation failed: parameters for tool get_billing did not match schema",
        "",
    ],
    "other": [
        "Unsupported value: 'temperature' does not support 0.2 with this model.",
        "`temperature` and `top_p` cannot both be specified for this model.",
        "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens for "
        "claude-sonnet-4-5",
        "max_tokens is too large: 100000. This model supports at most 16384 completion tokens, "
        "whereas you provided 100000.",
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is "
        "less than the `context_window` for this model",
        f"{WINDOW} However, you requested 32780 tokens (12 in the messages, 32768 in the "
        "completion). Please reduce the length of the messages or completion.",
        "Your credit balance is too low to access the Anthropic API.",
        "You have reached your specified API usage limits.",
        "API key not valid. Please pass a valid API key.",
        "Model Not Exist",
        "The model `gpt-9` does not exist or you do not have access to it.",
        "acme/best is not a valid model ID",
        "The provided model identifier is invalid.",
        "Too many tokens, please wait before trying again.",
    ],
    "filter": [
        "Content Exists Risk",
        "The response was filtered due to the prompt triggering Azure OpenAI's content management "
        "policy.",
    ],
}


def openai_body(message, code=None):
    return {"error": {"message": message, "type": "invalid_request_error", "code": code}}


def anthropic_body(message, kind="invalid_request_error"):
    return {"type": "error", "error": {"type": kind, "message": message}}


def wrappers(message):
    """The message as providers send it, and as proxies pass it on."""
    inner = json.dumps(anthropic_body(message))
    return [
        message,
        openai_body(message),
        inner.encode(),
        json.dumps([{"error": {"code": 400, "message": inner, "status": "INVALID_ARGUMENT"}}]),
        {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": inner}}},
        openai_body(f"litellm.BadRequestError: AnthropicException - {inner}. Model Group=main"),
        {"object": "error", "message": message, "type": "BadRequestError", "code": 400},
        {"error": message},
        {"detail": message},
        f"event: error\ndata: {inner}\n\n",
    ]


@pytest.mark.parametrize(
    ("kind", "message"), [(kind, text) for kind, texts in WORDINGS.items() for text in texts]
)
def test_each_wording_has_its_kind_in_every_wrapper(kind, message):
    for body in wrappers(message):
        error = read_error(400, body)
        assert (error.kind, error.limit, error.requested) == (kind, None, None), body
        assert message in error.message
    assert read_error(None, anthropic_body(message)).kind == kind


@pytest.mark.parametrize(("message", "limit", "requested"), SIZES)
def test_a_size_error_gives_its_token_counts(message, limit, requested):
    for body in wrappers(message):
        error = read_error(400, body)
        assert (error.kind, error.limit, error.requested) == ("size", limit, requested), body


def test_an_input_over_the_limit_of_text_generation_inference():
    message = "Input validation error: `inputs` must have less than 4096 tokens. Given: 5000"
    assert read_error(422, {"error": message}) == ProviderError("size", message, 422, 4096, 5000)


def test_llama_cpp_gives_its_counts_as_fields():
    message = "the request exceeds the available context size, try increasing it"
    error = {"code": 400, "message": message, "n_prompt_tokens": 9000, "n_ctx": 8192}
    assert read_error(400, {"error": error}) == ProviderError("size", message, 400, 8192, 9000)


JINJA = (
    "While executing CallExpression at line 46, column 32 in source:\n"
    "...{{- raise_exception('After the optional system message, con...\n"
    "Error: Jinja Exception: After the optional system message, conversation roles must alternate "
    "user and assistant roles except for tool calls and results."
)
NGINX = "<html>\r\n<head><title>{0}</title></head><body><h1>{0}</h1></body></html>"


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (413, None, "size"),
        (
            413,
            openai_body("Request too large for tokens per minute", "rate_limit_exceeded"),
            "size",
        ),
        (400, openai_body("No.", "context_length_exceeded"), "size"),
        (400, openai_body(f"Error code: 400 - {openai_body(TOO_LONG)}"), "size"),
        (400, json.dumps(openai_body(TOO_LONG))[:-20], "size"),
        (500, {"error": {"code": 500, "message": JINJA, "type": "server_error"}}, "roles"),
        (500, {"error": {"message": "tools param requires --jinja flag"}}, "tools"),
        (503, f"litellm.APIConnectionError: OpenAIException - {WINDOW}", "size"),
        (404, {"error": {"message": "No endpoints found that support tool use."}}, "tools"),
        (404, {"error": "Not found."}, "other"),
        (
            422,
            {"detail": [{"loc": ["body", "tools", 0, "type"], "msg": "Field required"}]},
            "tools",
        ),
        (422, {"detail": [{"loc": ["body", "top_p"], "msg": "Input should be below 1"}]}, "other"),
        (400, b"", "invalid"),
        (400, b"\xff\xfe\x00", "invalid"),
        (500, b"", "other"),
        (502, NGINX.format("502 Bad Gateway"), "other"),
        (504, "context deadline exceeded", "other"),
        (529, anthropic_body("Overloaded", "overloaded_error"), "other"),
        (200, {"error": {"code": 400, "message": "Bad input."}}, "invalid"),
        (None, None, "other"),
        (None, "socket hang up", "other"),
        (None, "The request signature we calculated does not match yours.", "other"),
        (None, NGINX.format("413 Request Entity Too Large"), "size"),
        (None, "400 status code (no body)", "invalid"),
        (None, anthropic_body("No.", "request_too_large"), "size"),
        (None, anthropic_body("Internal server error", "api_error"), "other"),
        (None, openai_body("Request too large for gpt-5.", "rate_limit_exceeded"), "other"),
        (None, {"error": {"code": 429, "message": TOO_LONG}}, "other"),
        (None, {"message": "No.", "code": "CONTEXT_WINDOW_EXCEEDED"}, "size"),
        (None, {"message": "No.", "code": "INVALID_REQUEST"}, "invalid"),
        (None, {"message": TOO_LONG, "code": "AUTH"}, "other"),
    ],
)
def test_the_status_counts_and_a_body_may_stand_in_for_it(status, body, kind):
    error = read_error(status, body)
    assert (error.kind, error.status) == (kind, status)


@pytest.mark.parametrize("status", [401, 403, 429])
def test_some_statuses_are_never_about_the_request(status):
    for message in [TOO_LONG, *(texts[0] for texts in WORDINGS.values())]:
        assert read_error(status, openai_body(message)) == ProviderError("other", message, status)


@pytest.mark.parametrize(
    "said", [TOO_LONG, "roles must alternate", "my credit balance", "raise the temperature"]
)
def test_what_an_error_quotes_from_the_conversation_is_not_read(said):
    problem = {"loc": ["body", "messages", 1], "msg": "Field required", "input": {"message": said}}
    bodies = [
        {"object": "error", "message": {"detail": [problem]}},
        openai_body(str([problem])),
        openai_body(f"Invalid value: '{said}'. Supported values are: 'text' and 'image_url'."),
        openai_body(f'messages[1]: invalid type: string "{said}", expected a sequence'),
        openai_body(f"Input should be a list [type=list_type, input_value={said}]"),
        openai_body("Invalid message: " + json.dumps({"role": "user", "content": said})),
        {"error": {"message": "Failed to call a function.", "failed_generation": said}},
    ]
    for body in bodies:
        assert read_error(400, body).kind == "invalid", body


KEYS = st.sampled_from(["error", "message", "detail", "loc", "code", "metadata", "raw", "n_ctx"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(TOO_LONG),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner) | inner.map(json.dumps),
    max_leaves=10,
)


@given(st.sampled_from([None, 400, 413, 500]), VALUES | st.binary())
def test_no_body_raises(status, body):
    assert read_error(status, body).status == status


@pytest.mark.parametrize(
    "piece", ['{"error":', '[{"', "[", " '", "9", "tool_use without ", "<html><title", "error: "]
)
def test_a_huge_body_is_read_quickly(piece):
    text = piece * (2_000_000 // len(piece))
    start = time.process_time()
    for body in (text, openai_body(text), {"errors": [f"{n}{text[:5000]}" for n in range(500)]}):
        assert len(read_error(413, body).message) <= 2000
        read_error(400, body)
    assert time.process_time() - start < 3


@pytest.mark.parametrize("package", ["openai", "anthropic"])
def test_the_clients_exceptions(package):
    sdk = pytest.importorskip(package)
    httpx = pytest.importorskip("httpx2")

    def raised(respond):
        http = httpx.Client(transport=httpx.MockTransport(respond))
        client = sdk.Client(api_key="k", http_client=http, max_retries=0)
        api = client.chat.completions if package == "openai" else client.messages
        with client, pytest.raises(sdk.APIError) as caught:
            list(api.create(model="m", messages=[], max_tokens=1, stream=True))
        return error_from_exception(caught.value)

    def unreachable(request):
        raise httpx.ConnectError("refused")

    body = anthropic_body(TOO_LONG)
    refused = raised(lambda _: httpx.Response(400, json=body))
    assert refused == ProviderError("size", TOO_LONG, 400, 200_000, 213_462)
    stream = f"event: error\ndata: {json.dumps(body)}\n\n"
    assert raised(lambda _: httpx.Response(200, text=stream)).limit == 200_000
    assert raised(lambda _: httpx.Response(413)).kind == "size"
    assert raised(lambda _: httpx.Response(429, json=body)).kind == "other"
    assert raised(unreachable).kind == "other"


def test_pydantic_ais_exception():
    exceptions = pytest.importorskip("pydantic_ai.exceptions")
    error = error_from_exception(exceptions.ModelHTTPError(400, "m", openai_body(TOO_LONG)))
    assert error == ProviderError("size", TOO_LONG, 400, 200_000, 213_462)
    assert error_from_exception(exceptions.ModelHTTPError(400, "m")).kind == "invalid"


def test_the_applications_own_exception_is_not_the_providers():
    assert error_from_exception(ValueError(TOO_LONG)) == ProviderError("other", TOO_LONG)
    assert error_from_exception(TimeoutError()) == ProviderError("other", "TimeoutError")
