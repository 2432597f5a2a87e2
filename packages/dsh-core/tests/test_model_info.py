import json
import subprocess
import sys

import pytest

from dsh_core import Host, InputError, Route
from dsh_core.model.model_info import ModelInfo, Prices, TokenUsage
from dsh_core.panel.settings import Scope, settings_view
from dsh_core.runtime.settings.core import CoreSettings
from dsh_core.runtime.settings.models import binds_history, model_info

pytestmark = pytest.mark.usefixtures("dsh_home")


def facts(provider, model, *entries):
    return model_info(Route(provider, model), CoreSettings(models=entries))


def test_usage_adds_up_and_has_a_cost():
    usage = TokenUsage(1_000, 100) + TokenUsage(cache_read=50_000, cache_write=2_000)
    assert usage.total_input == 53_000
    assert ModelInfo(prices=Prices(3, 15, 0.3, 3.75)).cost(usage) == pytest.approx(0.027)
    assert ModelInfo().cost(usage) is None


def test_a_listed_model():
    expected = ModelInfo(200_000, Prices(1, 5, 0.1, 1.25), 300, False)
    assert facts("anthropic", "claude-haiku-4-5") == expected


@pytest.mark.parametrize(
    ("provider", "model", "maker", "name"),
    [
        ("api.anthropic.com", "claude-opus-5-5", "anthropic", "claude-opus-5-5"),
        ("127.0.0.1", "claude-opus-5-5[1m]", "anthropic", "claude-opus-5-5"),
        ("openai", "anthropic/Claude-Fable-5.1", "anthropic", "claude-fable-5-1"),
        ("proxy", "bedrock/us.anthropic.claude-opus-5-5-v1:0", "anthropic", "claude-opus-5-5"),
        ("proxy", "claude-fable-5-1@20260801", "anthropic", "claude-fable-5-1"),
        ("deepseek-official", "deepseek-v4-pro", "deepseek", "deepseek-v4-pro"),
        ("api.deepseek.com", "deepseek-flash", "deepseek", "deepseek-flash"),
        ("anthropic", "deepseek-flash", "deepseek", "deepseek-flash"),
        ("localhost", "openai/gpt-5", "openai", "gpt-5"),
    ],
)
def test_loose_names_find_the_makers_listing(provider, model, maker, name):
    found = facts(provider, model)
    assert found.window and found.prices
    assert found == facts(maker, name)


def test_a_seller_has_its_own_prices():
    regional = facts("amazon-bedrock", "us.anthropic.claude-haiku-4-5-20251001-v1:0")
    assert regional.prices.input > facts("anthropic", "claude-haiku-4-5").prices.input


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("test", "model"),
        ("", ""),
        ("anthropic", "claude-opus-9"),
        ("api.groq.com", "claude-opus-5"),
        ("ollama", "deepseek-r1"),
        ("127.0.0.1", "deepseek-r1:7b"),
        ("openai", "deepseek-ai/DeepSeek-R1-Distill-Qwen-32B"),
    ],
)
def test_what_is_not_listed_is_not_guessed(provider, model):
    found = facts(provider, model)
    assert (found.window, found.prices) == (None, None)


def test_a_suffix_sets_the_window():
    assert facts("anthropic", "claude-sonnet-4-5[1m]").window == 1_000_000


@pytest.mark.parametrize(
    ("model", "seconds"),
    [
        ("claude-opus-9", 300),
        ("gpt-5.6-sol", 1800),
        ("openai/gpt-6-luna", 1800),
        ("gpt-5.5", None),
        ("gpt-5-2025-08-07", None),
        ("gpt-35-turbo", None),
        ("deepseek-flash", None),
    ],
)
def test_cache_lifetimes(model, seconds):
    assert facts("openai", model).cache_seconds == seconds


BOUND = """
    claude-fable-5-1 claude-fable-5-2 claude-mythos-5-1 claude-mythos-5-2 claude-opus-5-5
    claude-haiku-5-5 anthropic/claude-sonnet-5.6 global.anthropic.claude-opus-5-6-v1:0
    claude-5-5-sonnet claude-opus-5-5[1m] claude-opus-6 claude-mythos-5 claude-next opus sonnet[1m]
"""
UNBOUND = """
    claude-fable-5 claude-opus-5 claude-sonnet-5-20260601 claude-opus-5@20260601 claude-opus-5[1m]
    claude-opus-4-8 anthropic/claude-sonnet-4.5 claude-opus-4-20250514 claude-3-7-sonnet-latest
    us.anthropic.claude-opus-5-v1:0 anthropic.claude-v2:1 claude-instant-1.2
    deepseek-v4-pro gpt-6-sol kimi-k3 opus-mt-en-de magnum-opus-6 model
"""


@pytest.mark.parametrize("model", BOUND.split() + UNBOUND.split())
def test_which_models_bind_the_history(model):
    assert binds_history(Route("any", model), CoreSettings()) == (model in BOUND.split())


def test_entries_supply_and_correct_facts_and_later_ones_win():
    entries = [
        {"window": 1000, "bindsHistory": True},
        {"model": "mine-*", "window": 2000, "inputPrice": 1, "output_price": 2, "cacheSeconds": 0},
        {"provider": "anthropic", "cacheReadPrice": 0, "bindsHistory": False},
    ]
    assert facts("local", "mine-1", *entries) == ModelInfo(2000, Prices(1, 2, 1, 1), 0, True)
    corrected = ModelInfo(1000, Prices(1, 5, 0, 1.25), 300, False)
    assert facts("anthropic", "claude-haiku-4-5", *entries) == corrected


def test_half_a_price_is_no_price():
    assert facts("local", "mine", {"inputPrice": 1}).prices is None


def test_the_price_list_is_loaded_on_first_need_only():
    script = """if True:
        import sys
        from click.testing import CliRunner
        from dsh_core import Route
        from dsh_core.cli.main import cli
        from dsh_core.runtime.settings.core import CoreSettings
        from dsh_core.runtime.settings.models import binds_history, model_info

        for command in ("--help", "list", "config show"):
            assert CliRunner().invoke(cli, command).exit_code == 0
        route = Route("anthropic", "claude-opus-5-5")
        assert binds_history(route, CoreSettings())
        assert "genai_prices" not in sys.modules

        def refuse_network(event, arguments):
            assert not event.startswith("socket."), event

        sys.addaudithook(refuse_network)
        assert model_info(route, CoreSettings()).prices
    """
    subprocess.run([sys.executable, "-c", script], check=True)


SHOWN = [{"provider": "*", "model": "mine", "window": 8192, "inputPrice": 0.5}]


def test_entries_are_read_from_the_file_and_the_environment(monkeypatch):
    with Host() as host:
        host.settings.path.parent.mkdir(parents=True, exist_ok=True)
        host.settings.path.write_text("models: [{model: mine, window: 8192, input_price: 0.5}]")
        assert host.resolve().checked().values["core"].model_dump(mode="json")["models"] == SHOWN
    monkeypatch.setenv("DSH_PLUGINS_CORE__MODELS", '[{"window": 5}]')
    monkeypatch.setenv("DSH_PLUGINS_CORE__CHANGE_SIGNED_REQUESTS", "true")
    with Host() as host:
        settings = host.resolve().checked().values["core"]
    assert (settings.models[0].window, settings.change_signed_requests) == (5, True)


def test_the_command_and_the_panel_show_entries_as_they_can_be_written(command):
    assert command("config", "set", f"core.models={json.dumps(SHOWN)}").code == 0
    shown = json.loads(command("config", "show", "core", "--json").out)
    assert shown["core.models"]["value"] == SHOWN
    with Host() as host:
        sections = settings_view(host, Scope(), None, "en")["sections"]
    core = next(section for section in sections if section["name"] == "core")
    fields = {field["key"]: field for field in core["fields"]}
    assert (fields["models"]["input"], fields["models"]["value"]) == ({"kind": "json"}, SHOWN)
    assert fields["changeSignedRequests"]["input"] == {"kind": "switch"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("[{modle: x, window: 3}]", "did you mean model?"),
        ("[{window: big}]", "window to be a whole number"),
        ("[{window: true}]", "window to be a number"),
        ("[{inputPrice: -1}]", "inputPrice to be greater than or equal to 0"),
        ("[{cacheSeconds: .nan}]", "cacheSeconds to be a finite number"),
        ("[{inputPrice: 1, input_price: 2}]", "one spelling"),
        ("[{provider: a, model: b}]", "a fact in each entry"),
        ("{window: 3}", "a list"),
    ],
)
def test_a_wrong_entry_is_explained(value, expected):
    with Host() as host, pytest.raises(InputError, match=r"core\.models cannot be") as caught:
        host.settings.parse([f"core.models={value}"])
    assert expected in str(caught.value)
