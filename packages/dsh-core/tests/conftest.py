import subprocess
import sys
from types import SimpleNamespace

import pytest

from dsh_core import PluginSpec, hookimpl


@pytest.fixture
def plugin():
    """`plugin(spec, llm_stream=lambda ctx: …)` is a plugin made of the given hooks."""

    def make(spec=None, **hooks):
        hooks["plugin_spec"] = lambda: spec or PluginSpec()
        return SimpleNamespace(**{name: hookimpl(hook) for name, hook in hooks.items()})

    return make


@pytest.fixture
def install(tmp_path, monkeypatch, dsh_home):
    """`install(name, source)` gives child processes a plugin, as pip would."""
    site = tmp_path / "site"
    monkeypatch.setenv("PYTHONPATH", str(site))

    def add(name, source):
        module = name.replace("-", "_")
        info = site / f"{module}-1.2.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
        (info / "entry_points.txt").write_text(f"[dsh_core.plugins]\n{name} = {module}\n")
        (site / f"{module}.py").write_text(source, "utf-8")

    return add


@pytest.fixture
def command(dsh_home, tmp_path):
    """Runs `dsh-plugins` in a child process."""

    def run(*arguments, stdin=b""):
        argv = [sys.executable, "-m", "dsh_core", *map(str, arguments)]
        done = subprocess.run(argv, input=stdin, capture_output=True, cwd=tmp_path, check=False)
        out, err = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in err
        return SimpleNamespace(code=done.returncode, out=out, err=err)

    return run
