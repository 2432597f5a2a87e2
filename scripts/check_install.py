"""Check that this environment has exactly one plugin, not from the checkout, and that it acts."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import dsh_core


def run(*arguments: str) -> Any:
    return json.loads(subprocess.check_output([sys.executable, "-m", "dsh_core", *arguments]))


plugin = sys.argv[1]
assert Path(dsh_core.__file__).is_relative_to(sys.prefix), dsh_core.__file__
listed = run("list", "--json")
assert [(row["name"], row["active"]) for row in listed] == [(plugin, True)], listed
effects = run("replay", "--example", "--json")["effects"]
assert {effect["plugin"] for effect in effects} == {plugin}, effects
assert not {"fault", "warning"} & {effect["kind"] for effect in effects}, effects
print(f"{plugin} is installed alone, and acts {len(effects)} times in the example")
