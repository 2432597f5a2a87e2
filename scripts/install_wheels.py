"""Install dsh-core and one plugin from dist/, by file: the names are not ours on PyPI."""

import subprocess
import sys
from pathlib import Path

wheels = []
for name in ("core", sys.argv[1].replace("-", "_")):
    found = sorted(Path("dist").glob(f"dsh_{name}-*.whl"))
    if len(found) != 1:
        sys.exit(f"dist/ must hold one wheel of dsh_{name}; run: uv build --all-packages --clear")
    wheels += found
sys.exit(subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", *wheels]))
