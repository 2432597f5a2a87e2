"""The providers' own clients, with no retries and no certificates to load."""

import httpx2
from anthropic import Anthropic
from openai import AsyncOpenAI, OpenAI

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


def openai_client(url):
    http = httpx2.Client(verify=False)
    return OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0, http_client=http)


def async_openai_client(url):
    http = httpx2.AsyncClient(verify=False)
    return AsyncOpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0, http_client=http)


def anthropic_client(url):
    http = httpx2.Client(verify=False)
    return Anthropic(base_url=url, api_key="k", max_retries=0, http_client=http)
