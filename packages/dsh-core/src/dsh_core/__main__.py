"""`python -m dsh_core` is `dsh-plugins`."""

from dsh_core.cli.main import main

main()
