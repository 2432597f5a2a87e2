import json
import os
import signal
import subprocess
import sys
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from dsh_core import Host, Message
from dsh_core.engine import Run
from dsh_core.testing.provider import ScriptedProvider

WITNESS = """
import os
from dsh_core import Finding, PluginSpec, hookimpl

@hookimpl
def plugin_spec():
    return PluginSpec(review=lambda ctx: [Finding("pid", str(os.getpid()))])
"""


def readers_pid(panel):
    with urlopen(panel.replace("?", "api/findings?session=s&")) as response:
        findings = json.load(response)["findings"]
    return next(int(finding["text"]) for finding in findings if finding["title"] == "pid")


def test_the_gateway_reads_sessions_in_a_process_that_is_replaced_and_ends_with_it(install):
    pytest.importorskip("aiohttp")
    install("witness", WITNESS)
    with Host({}) as host:
        Run(host, host.session("s")).add(Message.of("user", "Go."))
    with ScriptedProvider([]) as model:
        command = [sys.executable, "-m", "dsh_core", "serve", "--upstream", model.url, "--port=0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as gateway:
            try:
                panel = next(line for line in gateway.stdout if "token=" in line).split()[-1]
                first = readers_pid(panel)
                assert first != gateway.pid
                os.kill(first, signal.SIGTERM)
                with pytest.raises(HTTPError, match="503") as refused:
                    readers_pid(panel)
                refused.value.close()
                assert readers_pid(panel) not in (first, gateway.pid)
            finally:
                gateway.kill()
            assert gateway.stdout.read() == ""  # It returns once the reader has let go of the pipe.
