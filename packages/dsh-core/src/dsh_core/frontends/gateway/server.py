"""Listens for the gateway's clients."""

import asyncio
import logging
import signal
import socket
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError
from yarl import URL

from dsh_core.frontends.gateway.app import Gateway

GRACE_SECONDS = 5.0
"""What replies under way get to finish in, at shutdown."""
_BACKLOG = 1024


@asynccontextmanager
async def listening(gateway: Gateway, address: str, port: int) -> AsyncIterator[str]:
    """Yields the gateway's URL."""
    async with _runner(gateway) as runner:
        await web.TCPSite(runner, address, port, backlog=_BACKLOG).start()
        yield str(URL.build(scheme="http", host=address, port=runner.addresses[0][1]))


@asynccontextmanager
async def listening_on(gateway: Gateway, listener: socket.socket) -> AsyncIterator[None]:
    """For a caller that had to know the port before it could make the gateway."""
    async with _runner(gateway) as runner:
        await web.SockSite(runner, listener, backlog=_BACKLOG).start()
        yield


@asynccontextmanager
async def _runner(gateway: Gateway) -> AsyncIterator[web.AppRunner]:
    logger = logging.getLogger("dsh_core.gateway.http")
    logger.addFilter(_hide_request_text)
    runner = web.AppRunner(
        gateway.app,
        handler_cancellation=True,  # A client that leaves cancels the upstream call.
        shutdown_timeout=GRACE_SECONDS / 2,  # aiohttp waits that long twice.
        access_log=None,
        logger=logger,
    )
    await runner.setup()
    try:
        yield runner
    finally:
        await runner.cleanup()


def serve(gateway: Gateway, address: str, port: int, announce: Callable[[str], None]) -> None:
    """Run until Ctrl-C or SIGTERM."""

    async def main() -> None:
        stop = asyncio.Event()
        with suppress(NotImplementedError):  # Windows has only Ctrl-C.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        async with listening(gateway, address, port) as url:
            announce(url)
            await stop.wait()

    with gateway.watchdog.running(), suppress(KeyboardInterrupt):
        asyncio.run(main())


@contextmanager
def in_background(gateway: Gateway) -> Iterator[str]:
    """Serve on a free loopback port from a thread, as tests do. Yields the gateway's URL."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    url = loop.run_until_complete(stack.enter_async_context(listening(gateway, "127.0.0.1", 0)))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield url
    finally:
        asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _hide_request_text(record: logging.LogRecord) -> bool:
    """aiohttp quotes the header that it could not parse, which may be a key."""
    if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
        record.msg, record.args, record.exc_info = "refused a malformed HTTP request", (), None
    return True
