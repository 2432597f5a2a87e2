"""Stops a session once its replies have cost a set amount, until that setting is raised."""

from dsh_core import Context, PluginSpec, Reply, Settings, Stop, TokenUsage, hookimpl

CHARS_PER_TOKEN = 3


class CapSettings(Settings):
    dollars: float = 5.0
    price_if_unknown: float = 15.0  # Dollars per million tokens, high to err on the safe side.


def estimated_usage(reply: Reply) -> TokenUsage:
    sent = sum(message.size for message in reply.request.messages) + len(str(reply.request.tools))
    return TokenUsage(input=sent // CHARS_PER_TOKEN, output=reply.size // CHARS_PER_TOKEN)


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(api_version=1, required=True, settings=CapSettings)


@hookimpl
def llm_reply(ctx: Context[CapSettings, dict[str, float]], reply: Reply) -> None:
    # Some servers report no usage, and some report zeros.
    usage = reply.usage if reply.usage and reply.usage.total_input else estimated_usage(reply)
    cost = ctx.model.cost(usage)
    if cost is None:
        cost = (usage.total_input + usage.output) * ctx.settings.price_if_unknown / 1_000_000
    ctx.state["spent"] = ctx.state.get("spent", 0.0) + cost


@hookimpl
def agent_pre_step(ctx: Context[CapSettings, dict[str, float]]) -> Stop | None:
    spent = ctx.state.get("spent", 0.0)
    if spent < ctx.settings.dollars:
        return None
    return Stop(f"This session has cost ${spent:.2f}, and its cap is ${ctx.settings.dollars:.2f}.")
