"""The veto, the redactor and the spend cap in each frontend, also when they raise or die.

Starting a frontend is most of the time, so each test takes one conversation through every case.
"""

from dsh_core.testing import call

KEY = "sk-Zq81vXw0pLm4Tt7RbN2cYh5J"
LEAKED = (
    '<tool_call>{"name": "write", "arguments": {"file_path": ".env", "content": "x"}}</tool_call>'
)


def write(name):
    return call("write", file_path=name, content="x")


def written(agent):
    return sorted(path.name for path in agent.cwd.iterdir() if path.is_file())


def test_the_veto(install):
    agent = install("veto")
    assert "Done." in agent.ask([write(".env"), write("a")], LEAKED, "Done.")
    assert written(agent) == ["a"]
    assert agent.model.steps[-1].raw.count(b"Calls that mention .env are forbidden") == 2

    for _ in range(4):  # An optional plugin is switched off after three faults.
        answer = agent.ask_in_trouble("tool_call", "raise", write(".env"), "Done.")
        assert "required plugin veto failed" in answer
    assert "Done." not in agent.ask_in_trouble("tool_call", "die", write(".env"), "Done.")

    assert "Done." in agent.ask([write("b"), write(".env")], "Done.")
    assert written(agent) == ["a", "b"]


def test_the_redactor(install):
    agent = install("redactor")
    for name in "abcd":
        (agent.cwd / name).write_text(f"key_{name} = {KEY}\n")
    assert "Done." in agent.ask(call("read", file_path="a"), "Done.")
    assert b"key_a = [redacted]" in agent.model.steps[-1].raw

    answer = agent.ask_in_trouble("tool_result", "raise", call("read", file_path="b"), "Done.")
    assert "required plugin redactor failed" in answer
    answer = agent.ask_in_trouble("tool_result", "die", call("read", file_path="c"), "Done.")
    assert "Done." not in answer

    assert "Done." in agent.ask(call("read", file_path="d"), "Done.")
    assert b"key_a = [redacted]" in agent.model.steps[-1].raw
    assert b"key_d = [redacted]" in agent.model.steps[-1].raw
    assert KEY not in agent.sent()
    stored = agent.stored()
    assert b"key_d = [redacted]" in stored
    assert KEY.encode() not in stored


def test_the_spend_cap(install):
    def set_cap(dollars):
        # Only output costs, since each frontend has a prompt of another size.
        prices = {"inputPrice": 0, "cacheReadPrice": 0, "cacheWritePrice": 0, "outputPrice": 1000}
        agent.configure({"spend_cap": {"dollars": dollars}, "core": {"models": [prices]}})

    def steps_for_a_dollar(names):
        return [["word " * 800, write(name)] for name in names]

    agent = install("spend_cap")
    set_cap(2.5)
    assert "its cap is $2.50" in agent.ask(*steps_for_a_dollar("abcde"))
    assert len(agent.model.steps) == 3

    assert "its cap is $2.50" in agent.ask("Done.")
    answer = agent.ask_in_trouble("agent_pre_step", "raise", "Done.")
    assert "required plugin spend_cap failed" in answer
    agent.ask_in_trouble("agent_pre_step", "die", "Done.")
    assert "its cap is $2.50" in agent.ask("Done.")
    assert len(agent.model.steps) == 3

    set_cap(3.5)
    agent.ask_in_trouble("llm_reply", "raise", *steps_for_a_dollar("fg"))
    assert len(agent.model.steps) == 4
    assert "its cap is $3.50" in agent.ask(*steps_for_a_dollar("hij"))
    assert written(agent) == ["a", "b", "c", "h"]
