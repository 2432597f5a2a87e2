"""What the gateway sets in aiohttp that its documentation does not promise."""

import asyncio
from contextlib import closing, suppress

import aiohttp
import pytest

from dsh_core.frontends.gateway.upstream import SilenceWatch, Upstream

OPEN_ENDED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"


def against(answer, work):
    """Returns how many requests came. Without an `answer`, each connection is just closed."""
    seen = []

    async def handle(reader, writer):
        with closing(writer), suppress(asyncio.CancelledError):
            seen.append(await reader.readuntil(b"\r\n\r\n"))
            if answer:
                writer.write(answer)
                await reader.read()

    async def main():
        async with await asyncio.start_server(handle, "127.0.0.1") as server:
            upstream = Upstream(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", 60)
            await upstream.open()
            try:
                await work(upstream.send("GET", upstream.base, {}, b""))
            finally:
                await upstream.close()

    asyncio.run(main())
    return len(seen)


def test_an_idempotent_request_is_not_repeated():
    async def work(sending):
        with pytest.raises(aiohttp.ClientError):
            await sending

    assert against(None, work) == 1


def test_a_stream_is_read_with_no_timer_of_aiohttps():
    async def work(sending):
        async with await sending as response:
            protocol = response.connection.protocol
            assert protocol.read_timeout == 60
            with closing(SilenceWatch(response, 60)):
                protocol.data_received(b"1\r\na\r\n")
                timer = protocol._read_timeout_handle
                assert timer is None or timer.cancelled()

    assert against(OPEN_ENDED, work) == 1
