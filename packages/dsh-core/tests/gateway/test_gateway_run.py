"""`dsh-plugins run`, with small programs in the place of a client."""

import json
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dsh_core import Host
from dsh_core.panel.digest import session_figures
from dsh_core.panel.figures import total
from dsh_core.testing.provider import ScriptedProvider

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it uses signals and scripts")
RUN = [sys.executable, "-m", "dsh_core", "run"]
NOWHERE = "http://127.0.0.1:1"
ASKS = """
import json, os, pathlib, time, urllib.request
file = pathlib.Path("history.json")
messages = json.loads(file.read_text()) if file.exists() else []
messages.append({"role": "user", "content": "Say something."})
reply = urllib.request.urlopen(urllib.request.Request(
    os.environ["OPENAI_BASE_URL"] + "/chat/completions",
    json.dumps({"model": "m", "messages": messages}).encode(),
    {"authorization": "Bearer key", "content-type": "application/json"},
))
body = json.load(reply)
said = {"role": "assistant", "content": body["choices"][0]["message"]["content"]}
messages.append(said | {"time": time.time(), "usage": {"miss": body["usage"]["prompt_tokens"]}})
file.write_text(json.dumps(messages))
print(messages[-1]["content"], reply.headers.get("x-dsh-plugins-session"))
"""
GETS = """
import os, urllib.request
try:
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/models")
except OSError as error:
    print(error)
"""
SHOWS_ITS_START = """
import json, os, sys
if sys.argv[1:] == ["--version"]:
    sys.exit(os.environ.get("RELEASE", ""))
if sys.argv[1:] == ["login", "status"]:
    sys.exit(os.environ["SIGN_IN"])
if sys.argv[1:] == ["app-server"]:
    print(os.environ.get("ACCOUNT", ""), flush=True)
    sys.exit(len([input() for _ in range(3)]))
files = [word for word in sys.argv if word.endswith(".json") and os.path.exists(word)]
print(json.dumps({"argv": sys.argv[1:], "env": dict(os.environ), "settings": [
    json.load(open(file)) for file in files]}))
"""
COUNTS_SIGNALS = """
import os, signal, sys
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\\n"))
print("ready", flush=True)
while (line := sys.stdin.readline().strip()) != "quit":
    if line == "suspend":
        os.kill(os.getpid(), signal.SIGSTOP)
    print("heard", line, flush=True)
sys.exit(7)
"""


@pytest.fixture(autouse=True)
def clean(monkeypatch, tmp_path, dsh_home):
    for name in list(os.environ):
        if re.match(r"(?i)OPENAI|ANTHROPIC|CLAUDE|CODEX|.*_proxy$", name):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start(tmp_path, command):
    """`start("claude", "-p")` runs a program of that name, and returns what it was started with."""

    def run(name, *arguments, options=(), refused=None):
        program = tmp_path / name
        program.write_text(f"#!{sys.executable}\n{SHOWS_ITS_START}")
        program.chmod(0o755)
        done = command("run", *options, "--", program, *arguments)
        if refused:
            assert (done.code, done.out) == (1, "")
            assert refused in done.err
            return None
        assert done.code == 0, done.err
        return json.loads(re.sub(r"http://127\.0\.0\.1:\d+/", "GATEWAY/", done.out))

    return run


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    path.write_text("\ufeff" + text, "utf-8", newline="\r\n")


def test_a_resumed_conversation_finds_its_session_at_a_new_port(command, monkeypatch, install):
    install("noisy", "from dsh_core import hookimpl\n@hookimpl\ndef llm_reply():\n    print('x')")
    monkeypatch.setenv("HTTP_PROXY", NOWHERE)
    with ScriptedProvider(["<think>Hm.</think>One.", "Two."]) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
        first, second = (command("run", "--", sys.executable, "-c", ASKS) for _ in range(2))
    assert second.out.split() == ["Two.", first.out.split()[-1]]
    assert "Requests: 1. Nothing needed repair." in second.err
    assert "dsh-plugins panel" in second.err
    assert all(line.startswith("dsh-plugins: ") for line in first.err.splitlines())


def test_the_summary_has_the_panels_figures_and_the_session_its_project(
    command, monkeypatch, tmp_path
):
    twice = ["sh", "-c", '"$0" -c "$1" && rm history.json && "$0" -c "$1"', sys.executable, ASKS]
    with ScriptedProvider(["One.", "Two."]) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
        done = command("run", "--", *twice)
    with Host() as host:
        infos = [info for info, _ in host.store.sessions.recent()]
        figures = total(session_figures(host, info.header.id) for info in infos)
    assert {info.header.cwd for info in infos} == {str(tmp_path)}
    assert "Steps so far: 2." in done.err
    assert f"{abs(figures.share - 1):.1%}" in done.err


@pytest.mark.skipif(not shutil.which("openssl"), reason="it needs openssl")
def test_the_gateway_trusts_the_certificate_that_the_client_was_given(command, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    more = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    subprocess.run(f"{make} {more}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca.pem", "key.pem")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"https://127.0.0.1:{server.server_port}/v1")
        distrusted = command("run", sys.executable, "-c", GETS)
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", "ca.pem")
        trusted = command("run", sys.executable, "-c", GETS)
        server.shutdown()
    assert "Error 502" in distrusted.out
    assert "Error 501" in trusted.out  # The server's own answer.


@pytest.mark.parametrize(("name", "scheme"), [("ALL_PROXY", "http://"), ("http_proxy", "")])
def test_the_gateway_goes_out_through_the_clients_proxy(name, scheme, command, monkeypatch):
    with ScriptedProvider([]) as proxy:
        monkeypatch.setenv(name, proxy.url.replace("http://", scheme))
        monkeypatch.setenv("OPENAI_BASE_URL", "http://provider.invalid/v1")
        command("run", sys.executable, "-c", GETS)
    assert [request.headers["host"] for request in proxy.requests] == ["provider.invalid"]


def test_a_script_without_a_first_line_runs_as_in_a_shell(command, tmp_path):
    (tmp_path / "agent").write_text("exit $1")
    (tmp_path / "agent").chmod(0o755)
    assert command("run", "./agent", "5").code == 5


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can do it")
def test_the_client_does_not_outlive_a_killed_launcher(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [*RUN, "sh", "-c", "trap 'echo ended; exit' TERM; echo ready; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        process.kill()
        assert process.stdout.readline() == b"ended\n"


def test_a_scan_knows_what_came_through_the_gateway(command, monkeypatch, tmp_path):
    with ScriptedProvider(["One.", "Two."]) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/v1")
        command("run", "--", sys.executable, "-c", ASKS)
        subprocess.run([sys.executable, "-c", ASKS.replace("history", "direct")], check=True)
    for name, had_plugins in (("history.json", 1), ("direct.json", 0)):
        (route,) = json.loads(command("scan", tmp_path / name, "--json").out)["routes"]
        assert route["sessionsWithPlugins"] == had_plugins
        assert route["bill"]["withPlugins"]["estimated"] != had_plugins


def test_the_status_passes_through_and_the_port_is_closed(command):
    program = "import os, sys; print(os.environ['OPENAI_BASE_URL']); sys.exit(3)"
    done = command("run", sys.executable, "-c", program)
    assert done.code == 3
    assert "no model request came through" in done.err
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(re.search(r":(\d+)/", done.out)[1])))


def test_a_missing_program_is_named(command):
    done = command("run", "--", "no-such-agent")
    assert done.code == 127
    assert "no-such-agent" in done.err


def test_a_signal_reaches_the_client_and_its_end_is_ours():
    command = [*RUN, sys.executable, "-c", COUNTS_SIGNALS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_in_a_terminal_ctrl_c_comes_once_and_a_suspended_client_frees_the_shell(tmp_path):
    import pty

    (tmp_path / "client.py").write_text(COUNTS_SIGNALS)
    ours, theirs = pty.openpty()
    shell = "import os; os.login_tty(0); os.execvp('bash', ['bash', '--norc', '-i'])"
    seen = ""

    def type_and_wait(keys, wanted):
        nonlocal seen
        start = len(seen)
        os.write(ours, keys.encode())
        while wanted not in seen[start:]:
            seen += os.read(ours, 4096).decode()

    with subprocess.Popen([sys.executable, "-c", shell], stdin=theirs) as process:
        try:
            type_and_wait(f"{' '.join(RUN)} {sys.executable} client.py\n", "ready")
            type_and_wait("\x03", "interrupted")
            for keys in ("\x1a", "suspend\n"):
                type_and_wait(keys, "Stopped")
                type_and_wait("fg\n", "client.py")
                type_and_wait("back\n", "heard back")
            type_and_wait("quit\n", "no model request")
            type_and_wait("echo status=$?\n", "status=7")
        finally:
            os.close(ours)
            os.close(theirs)
            process.kill()
    assert seen.count("interrupted") == 1


def test_another_program_gets_both_variables_with_the_providers_names_in_them(start):
    variables = start("agent")["env"]
    assert variables["OPENAI_BASE_URL"] == "GATEWAY/api.openai.com/v1"
    assert variables["ANTHROPIC_BASE_URL"] == "GATEWAY/api.anthropic.com"


@pytest.mark.parametrize("ending", ["", "/", "/v1"])
def test_a_given_upstream_outranks_the_guess(start, monkeypatch, ending):
    monkeypatch.setenv("OPENAI_BASE_URL", NOWHERE)
    variables = start("agent", options=["--upstream", f"http://localhost:2{ending}"])["env"]
    assert variables["OPENAI_BASE_URL"] == "GATEWAY/localhost:2/v1"
    assert variables["ANTHROPIC_BASE_URL"] == "GATEWAY/localhost:2"


def test_a_provider_in_a_dotenv_file_is_not_silently_replaced(start, tmp_path):
    write(tmp_path / ".env", f"OPENAI_BASE_URL={NOWHERE}\n")
    start("agent", refused="--upstream")


def test_claude_codes_strongest_settings_name_the_provider(start, tmp_path, monkeypatch):
    def settings(port):
        return {"env": {"ANTHROPIC_BASE_URL": f"http://localhost:{port}"}}

    def address(*arguments):
        return start("claude", "-p", *arguments)["settings"][-1]["env"]["ANTHROPIC_BASE_URL"]

    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://localhost:1")
    write(tmp_path / "user/.claude/settings.json", settings(2))
    write(tmp_path / ".claude/settings.local.json", settings(3))
    assert address() == "GATEWAY/localhost:3"
    assert address("--setting-sources", "user") == "GATEWAY/localhost:2"
    assert address(f"--settings={json.dumps(settings(4))}") == "GATEWAY/localhost:4"


def test_claude_code_keeps_the_users_settings(start):
    theirs = {"model": "opus", "env": {"ANTHROPIC_BASE_URL": NOWHERE}}
    started = start("claude", "--settings", json.dumps(theirs), "--", "Hi")
    assert started["argv"][2::2] == ["--settings", "--"]
    assert started["settings"][0]["model"] == "opus"


def test_plain_claude_code_needs_no_argument_and_keeps_its_tool_search(start):
    started = start("claude")
    assert started["argv"] == []
    assert started["env"]["ANTHROPIC_BASE_URL"] == "GATEWAY/api.anthropic.com"
    assert started["env"]["ENABLE_TOOL_SEARCH"] == "true"


def test_a_folder_that_claude_code_does_not_trust_cannot_name_the_provider(start, tmp_path):
    write(tmp_path / ".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": NOWHERE}})
    start("claude", refused="trust")
    state = {"projects": {str(tmp_path): {"hasTrustDialogAccepted": True}}}
    write(tmp_path / "user/.claude.json", state)
    assert start("claude")["env"]["ANTHROPIC_BASE_URL"] == "GATEWAY/127.0.0.1:1"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}, "Bedrock"),
        ({"env": {"CLAUDE_CODE_USE_VERTEX": "true"}}, "Vertex"),
        ('{"env": ', "settings.json: not valid JSON"),
    ],
)
def test_a_set_up_that_cannot_be_served_is_refused_before_it_starts(
    start, tmp_path, settings, cause
):
    write(tmp_path / "user/.claude/settings.json", settings)
    start("claude", refused=cause)


@pytest.mark.parametrize(
    ("sign_in", "address"),
    [
        ("Logged in using ChatGPT", "chatgpt.com/backend-api/codex"),
        ("Logged in using an API key - sk-***", "api.openai.com/v1"),
    ],
)
def test_codex_goes_where_its_sign_in_does(start, monkeypatch, sign_in, address):
    monkeypatch.setenv("SIGN_IN", sign_in)
    assert start("codex")["argv"] == ["-c", f'openai_base_url="GATEWAY/{address}"']


@pytest.mark.parametrize(
    ("release", "is_old"), [("0.92.0", True), ("0.177.4", False), ("0.0.0", False)]
)
def test_only_an_old_codex_takes_its_address_from_the_variable(start, monkeypatch, release, is_old):
    monkeypatch.setenv("RELEASE", f"codex-cli {release}")
    monkeypatch.setenv("SIGN_IN", "Logged in using an API key")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{NOWHERE}/v1")
    started = start("codex")
    address = "GATEWAY/127.0.0.1:1/v1" if is_old else "GATEWAY/api.openai.com/v1"
    assert started["argv"] == ["-c", f'openai_base_url="{address}"']
    assert (started["env"]["OPENAI_BASE_URL"] == address) == is_old


def test_a_codex_provider_with_a_dot_in_its_name_is_moved_by_a_table(start, tmp_path):
    config = f'model_provider = "a.b"\nmodel_providers."a.b".base_url = "{NOWHERE}/v1"'
    write(tmp_path / "user/.codex/config.toml", config)
    table = 'model_providers={"a.b"={base_url="GATEWAY/127.0.0.1:1/v1"}}'
    assert start("codex")["argv"] == ["-c", table]


def test_a_pi_that_would_take_our_extension_for_a_prompt_is_refused(start, monkeypatch):
    monkeypatch.setenv("RELEASE", "0.30.2")
    assert start("pi", refused="before 0.50") is None


def test_claude_codes_files_in_odd_shapes_give_no_traceback(start, tmp_path):
    write(tmp_path / "user/.claude.json", {"projects": [1]})
    start("claude")
    (tmp_path / "user/.claude.json").write_text("{}", "utf-16")
    start("claude", refused=".claude.json: not valid JSON")


def test_codexs_built_in_local_servers_are_served(start, monkeypatch):
    def address(*arguments):
        return start("codex", *arguments)["env"]["CODEX_OSS_BASE_URL"]

    assert address("--oss", "--local-provider", "ollama") == "GATEWAY/localhost:11434/v1"
    assert address("-c", "model_provider=lmstudio") == "GATEWAY/localhost:1234/v1"
    monkeypatch.setenv("CODEX_OSS_PORT", "2")
    assert address("--oss", "-c", "oss_provider=ollama") == "GATEWAY/localhost:2/v1"
    start("codex", "--oss", refused="--local-provider")


def test_codexs_profile_and_overrides_count_and_ours_comes_last(start, tmp_path):
    home = tmp_path / "user/.codex"
    write(home / "config.toml", '[model_providers.own]\nbase_url = "http://localhost:1/v1"\n')
    write(home / "work.config.toml", 'model_provider = "own"\n')
    theirs = ["-p", "work", "exec", "-c", "model_providers.own.base_url=http://localhost:2/x"]
    ours = ["-c", 'model_providers.own.base_url="GATEWAY/localhost:2/x"']
    assert start("codex", *theirs, "Hi")["argv"] == [*theirs, *ours, "Hi"]
    start("codex", "-c", "model_provider=amazon-bedrock", refused="amazon-bedrock")


@pytest.mark.parametrize(
    ("origin", "override", "refused"),
    [
        ("https://chatgpt.com", "NO_CONSTRAINT", None),
        ("https://chatgpt.com", "us", "one region"),
        ("https://gov.chatgpt.com", "NO_CONSTRAINT", "one region"),
    ],
)
def test_a_chatgpt_workspace_keeps_its_region(start, monkeypatch, origin, override, refused):
    routing = {"backendOrigin": origin, "accountRoutingOverride": override}
    answer = {"id": "account", "result": {"workspaceRouting": routing}}
    monkeypatch.setenv("SIGN_IN", "Logged in using ChatGPT")
    monkeypatch.setenv("ACCOUNT", json.dumps(answer))
    assert bool(start("codex", refused=refused)) != bool(refused)
