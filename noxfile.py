"""`nox` tests each package alone on each Python. `nox -l` lists the other sessions."""

import os
import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.download_python = "never"
nox.options.sessions = ["tests"]

PYTHONS = ["3.11", "3.12", "3.13"]
PACKAGES = sorted(path.parent.name for path in Path("packages").glob("*/pyproject.toml"))
OLDER_DSH = ["0.1.5rc1", "0.1.2rc1"]
PROJECT = nox.project.load_toml()


def install(session: nox.Session, packages: list[str], *groups: str, extras: str = "") -> None:
    folders = [f"./packages/dsh-core{extras}"]
    folders += [f"./packages/{name}" for name in packages if name != "dsh-core"]
    session.install(
        "--constraint=constraints.txt",
        *(f"--editable={folder}" for folder in folders),
        *nox.project.dependency_groups(PROJECT, *groups),
    )


def install_everything(session: nox.Session, *groups: str) -> None:
    install(session, PACKAGES, *groups, extras="[gateway,langchain,pydantic-ai]")


@nox.session(python=PYTHONS)
@nox.parametrize("package", PACKAGES, ids=PACKAGES)
def tests(session: nox.Session, package: str) -> None:
    """One package's own tests, with nothing installed but dsh-core."""
    install(session, [package], "unit", extras="[gateway]" if package == "dsh-core" else "")
    session.run("pytest", "-q", f"packages/{package}", *session.posargs)


@nox.session
def suite(session: nox.Session) -> None:
    """Every test, with all packages, stock DSH, the official clients and Chromium."""
    install_everything(session, "unit", "peers")
    workers = min((os.cpu_count() or 1) + 1, 8)  # Tests of DSH spend much of their time waiting.
    session.run("pytest", "-q", f"--numprocesses={workers}", "--dist=worksteal", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code, mypy --strict on source, and the import contracts."""
    install_everything(session, "dev")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("mypy", "examples/dsh-pinned-notes/src", *map(str, Path("examples").glob("*.py")))
    session.run("lint-imports")


@nox.session
def wheels(session: nox.Session) -> None:
    """Build every package, and test the wheels with tox."""
    session.install("--constraint=constraints.txt", "tox", "uv")
    session.run("uv", "build", "--all-packages", "--clear")
    session.run("tox", *session.posargs)


@nox.session
def installs(session: nox.Session) -> None:
    """Install from wheels and from git, with pip and uv, and follow the tutorial."""
    install_everything(session, "unit", "peers")
    session.install("--constraint=constraints.txt", "uv")
    session.run("uv", "build", "--all-packages", "--clear")
    tests = "tests/manual/test_clean_installs.py"
    session.run("pytest", "-q", tests, *session.posargs, env={"TEST_INSTALLS": "1"})


@nox.session
def firefox(session: nox.Session) -> None:
    """The panel's own pages in the system's Firefox."""
    install_everything(session, "unit", "peers")
    # The pinned release sends a WebDriver BiDi command that Firefox 153 does not have.
    session.install("playwright==1.58.0")
    names = ("panel_pages", "standalone_panel", "settings_page")
    tests = [f"tests/browser/test_{name}.py" for name in names]
    session.run("pytest", "-q", *tests, *session.posargs, env={"BROWSER_UNDER_TEST": "firefox"})


@nox.session
def real_model(session: nox.Session) -> None:
    """Stream from llama.cpp through the gateway. It downloads a small model."""
    server = shutil.which("llama-server")
    if server is None:
        session.error("put llama.cpp's llama-server on PATH; conda-forge has it as llama.cpp")
    install_everything(session, "unit", "peers")
    session.install("gguf", "huggingface_hub", "numpy")
    session.run("pytest", "-q", "tests/real_model", env={"DSH_TEST_LLAMA_SERVER": server})


@nox.session
@nox.parametrize("release", OLDER_DSH, ids=OLDER_DSH)
def older_dsh(session: nox.Session, release: str) -> None:
    """The bridge's tests in an older DSH from PyPI."""
    install(session, PACKAGES, "unit")
    session.install(f"deepseek-harness-sdk=={release}")
    session.run("pytest", "-q", "tests/dsh", *session.posargs)


@nox.session
def npm_dsh(session: nox.Session) -> None:
    """Whole tasks in the oldest supported DSH, from npm. It needs Node 24 on PATH."""
    install(session, PACKAGES, "unit", "peers")
    folder = Path(session.create_tmp()).absolute()
    shutil.copy("tests/dsh/npm/package.json", folder)
    session.run("npm", "install", "--legacy-peer-deps", f"--prefix={folder}", external=True)
    env = {"TEST_DSH_COMMAND": str(folder / "node_modules" / ".bin" / "dsh")}
    session.run("pytest", "-q", "tests/dsh/test_releases.py", *session.posargs, env=env)


@nox.session
def differential(session: nox.Session) -> None:
    """Compare many seeded tasks with and without the plugins: `nox -s differential -- 0:500`."""
    install_everything(session, "unit", "peers")
    seeds, *options = session.posargs or ["0:200"]
    command = ["pytest", "-q", "--numprocesses=auto", "tests/differential", *options]
    session.run(*command, env={"TEST_SEEDS": seeds})


@nox.session
def clients(session: nox.Session) -> None:
    """Run Claude Code, Codex, opencode and pi through the gateway. npm installs them."""
    if shutil.which("npm") is None:
        session.error("put Node 24 and npm on PATH; conda-forge has them as nodejs")
    install_everything(session, "unit")
    folder = session.cache_dir / "clients"
    folder.mkdir(exist_ok=True)
    shutil.copy("tests/clients/package.json", folder)
    session.run("npm", "install", "--no-audit", "--no-fund", f"--prefix={folder}", external=True)
    env = {"TEST_CLIENTS": str(folder)}
    session.run("pytest", "-q", "tests/clients", *session.posargs, env=env)


@nox.session(python=PYTHONS[0], venv_backend="uv")
def lowest(session: nox.Session) -> None:
    """Test on the lowest version of each dependency that the packages allow."""
    plugins = [f"--editable=./packages/{name}" for name in PACKAGES if name != "dsh-core"]
    # pydantic-ai needs a newer pydantic than we do, so the packages are first tested without it.
    rounds = [
        ("unit", "[gateway]", ["packages"]),
        (
            "peers",
            "[gateway,langchain,pydantic-ai]",
            ["tests/python", "tests/gateway", "tests/scenarios"],
        ),
    ]
    for group, extras, folders in rounds:
        tools = nox.project.dependency_groups(PROJECT, group)
        session.install("--constraint=constraints.txt", *tools)
        core = f"--editable=./packages/dsh-core{extras}"
        session.install("--resolution=lowest-direct", "--upgrade", core, *plugins)
        session.run("pytest", "-q", "--numprocesses=auto", *folders, *session.posargs)


@nox.session
def benchmarks(session: nox.Session) -> None:
    """Every benchmark, or those named: `nox -s benchmarks -- stream replay`."""
    install_everything(session, "peers")
    for script in sorted(Path("benchmarks").glob("bench_*.py")):
        if not session.posargs or script.stem.removeprefix("bench_") in session.posargs:
            session.run("python", script)


@nox.session
def docs(session: nox.Session) -> None:
    """Write docs/settings.md from the settings models, and docs/reference.md from docstrings."""
    install_everything(session)
    session.run("python", "scripts/settings_page.py")
    session.run("python", "scripts/reference_page.py")


@nox.session
def pin(session: nox.Session) -> None:
    """Write constraints.txt with the newest versions that fit together."""
    session.install("uv")
    session.run("uv", "lock", "--upgrade")
    session.run(
        *("uv", "export", "--quiet", "--all-groups", "--no-emit-workspace", "--no-hashes"),
        *("--no-header", "--no-annotate", "--output-file=constraints.txt"),
    )
