"""The `dsh-plugins` command."""
