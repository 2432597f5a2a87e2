"""The child process that the JavaScript plugin starts."""

from dsh_core.frontends.bridge.process import run

run()
