"""How long a command takes before it has any work to do, with every installed plugin active.

Each figure is the median wall time of fresh processes, the interpreter's own start included. The
home has a settings file and a store, as one in use does. A first run that is not counted compiles
the bytecode, as pip does when it installs.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RUNS = 9
COMMANDS = {
    "--help": "target: under 0.15",
    "list": "target: under 0.5",
    "config show": "no target",
    "stream": "no target",
    "replay --example": "no target",
}


def seconds(command: str, env: dict[str, str]) -> float:
    argv = [sys.executable, "-m", "dsh_core", *command.split()]
    began = time.perf_counter()
    subprocess.run(argv, input=b"", capture_output=True, env=env, check=True)
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {
            "DSH_PLUGINS_HOME": home,
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(Path(home, "bytecode")),
        }
        Path(home, "settings.yaml").write_text("language: en\n", "utf-8")
        seconds("replay --example --save", env)
        for command, target in COMMANDS.items():
            _, *times = (seconds(command, env) for _ in range(RUNS + 1))
            print(f"start-up, {command}: {statistics.median(times):.3f} s ({target})")


if __name__ == "__main__":
    main()
