"""The Responses API through the gateway, with the openai client and the Agents SDK."""
