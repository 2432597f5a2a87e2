"""What stands between the clients and the provider in one run."""

import shutil
from contextlib import ExitStack

from dsh_core import Host
from dsh_core.frontends.gateway.app import Gateway, Options
from dsh_core.frontends.gateway.server import in_background
from dsh_core.testing.dsh import SMALL_WINDOW, StockDsh
from dsh_core.testing.provider import ScriptedProvider

from .model import Model


class Direct:
    """The provider alone."""

    home_ratio = 5
    """How many times the size of the conversations the home may have."""

    def __init__(self, plan, folder, plugins=None):
        self.plan = plan
        self.folder = folder
        self.plugins = plugins
        self.home = folder / "home"
        self.model = Model(plan.quirks)
        self.provider = ScriptedProvider(self.model, seed=0, **plan.rules)
        self.url = self.provider.url
        self.host = None
        self.usage = []
        """Pairs of input and output tokens: as a client was told them, and as they were."""
        self.running = ExitStack()
        self.start()

    def start(self):
        pass

    def restart(self, lose_store=False):
        self.running.close()
        if lose_store and self.home.exists():
            shutil.rmtree(self.home)
        self.start()

    def close(self):
        self.running.close()
        self.provider.close()

    def answered_since(self, start):
        return [request for request in self.provider.requests[start:] if request.output_tokens]


class WithHost(Direct):
    def start(self):
        host = Host(self.plugins, home=self.home, settings=self.plan.settings)
        self.host = self.running.enter_context(host)


class WithGateway(WithHost):
    def start(self):
        super().start()
        gateway = Gateway(self.host, Options(self.provider.url))
        self.url = self.running.enter_context(in_background(gateway))


class BareDsh(Direct):
    is_linked = False

    def start(self):
        self.provider.rules.window = None  # DSH has its own idea of the window, and its own count.
        self.dsh = StockDsh(
            self.folder,
            self.provider,
            settings=self.plan.settings,
            patches=SMALL_WINDOW if self.plan.window else (),
            linked=self.is_linked,
        )
        self.home = self.dsh.home
        self.running.enter_context(self.dsh)

    def restart(self, lose_store=False):
        self.dsh.stop()


class LinkedDsh(BareDsh):
    is_linked = True
    home_ratio = 8  # DSH's events are stored whole, and hold each result and reply more than once.
