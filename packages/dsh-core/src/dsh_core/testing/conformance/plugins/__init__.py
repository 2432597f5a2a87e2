"""The plugins of the scenarios. Settings steer them, so they work in another process too."""

from dsh_core.testing.conformance.plugins import policy, required_policy, spy

PLUGINS = {"spy": spy, "policy": policy, "required-policy": required_policy}
