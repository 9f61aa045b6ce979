"""One side's turn at one job, in a process of its own: `python worker.py FUNCTION JOB`. Prints its figures as JSON.

Every side connects, lists the tools, makes the calls, checks each answer and closes, with its default settings. Each
imports what it needs by itself, because the cost of importing is one of the things measured. Only mcpref's
public interface is used, so that any revision of it can take a turn.
"""

import json
import sys
import time


def peak_megabytes():
    try:
        with open("/proc/self/status") as status:  # on Linux, getrusage() would include the parent's peak
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6
    except FileNotFoundError:
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # macOS counts bytes


class Laps:
    """Times each pass of a loop. The first fifth warms up; the figure is the median of the rest."""

    def __init__(self, calls, length):
        self.calls, self.length, self.times = calls, length, []

    def __iter__(self):
        for _ in range(self.calls):
            start = time.perf_counter()
            yield
            self.times.append(time.perf_counter() - start)

    def check(self, text):
        assert len(text) == self.length, f"{len(text)} characters in place of {self.length}"

    def figures(self):
        times = sorted(self.times[self.calls // 5 :])
        return {"call": times[len(times) // 2]}


def mcpref_calls(laps, transport, target, tool, arguments):
    import mcpref

    with mcpref.connect(target, transport="sse" if transport == "sse" else "auto") as client:
        client.list_tools()
        for _ in laps:
            laps.check(client.call_tool(tool, arguments).text)


def mcpref_hub_calls(laps, transport, target, tool, arguments):
    from mcpref import Hub, ServerConfig

    with Hub([ServerConfig("s", command=target)], strict=True) as hub:
        for _ in laps:
            laps.check(hub.call(f"s_{tool}", arguments).text)


def sdk_client(transport, target):
    import mcp

    if transport == "stdio":
        return mcp.Client(mcp.StdioServerParameters(command=target[0], args=target[1:]))
    if transport == "sse":
        from mcp.client.sse import sse_client

        return mcp.Client(sse_client(target, max_sse_event_size=None))
    if transport == "http-stream":  # by default it refuses an event of more than 1 MiB
        from mcp.client.streamable_http import streamable_http_client

        return mcp.Client(streamable_http_client(target, max_sse_event_size=None))
    return mcp.Client(target)


def sdk_calls(laps, transport, target, tool, arguments):
    import asyncio

    async def main():
        async with sdk_client(transport, target) as client:
            await client.list_tools()
            for _ in laps:
                laps.check((await client.call_tool(tool, arguments)).content[0].text)

    asyncio.run(main())


def bare_stdio(command):
    """The least that lets a caller time out: a reader thread and a queue."""
    import queue
    import subprocess
    import threading

    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=65536)
    replies = queue.SimpleQueue()

    def read():
        for line in child.stdout:
            replies.put(json.loads(line))

    def exchange(body):
        child.stdin.write(body + b"\n")
        child.stdin.flush()
        return replies.get(timeout=60)

    threading.Thread(target=read, daemon=True).start()
    return exchange, lambda: (child.stdin.close(), child.wait())


def bare_http(url):
    import http.client

    connection = http.client.HTTPConnection(url.split("/")[2], timeout=60)

    def exchange(body):
        connection.request("POST", "/mcp", body)
        return json.loads(connection.getresponse().read().removeprefix(b"event: message\ndata: "))

    return exchange, connection.close


def bare_client(transport, target):
    exchange, close = (bare_stdio if transport == "stdio" else bare_http)(target)

    def request(method, **params):
        return exchange(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode())["result"]

    request("server/discover")
    return request, close


def bare_calls(laps, transport, target, tool, arguments):
    request, close = bare_client(transport, target)
    request("tools/list")
    for _ in laps:
        laps.check(request("tools/call", name=tool, arguments=arguments)["content"][0]["text"])
    close()


class Listings:
    """Times a long list twice: from now until it is first known, and from then until it has been fetched again."""

    def __init__(self, count):
        self.count, self.titles, self.marks = count, set(), [time.perf_counter()]

    def listed(self, count, first_title):
        self.marks.append(time.perf_counter())
        assert count == self.count, f"{count} items in place of {self.count}"
        assert first_title not in self.titles, "the list was not fetched again"
        self.titles.add(first_title)

    def figures(self):
        began, started, refreshed = self.marks
        return {"start": started - began, "refresh": refreshed - started}


def mcpref_listing(command, kind, count):
    from mcpref import connect

    listings = Listings(count)
    with connect(command) as client:
        for _ in range(2):
            items = client.list_tools() if kind == "tools" else client.list_resources()
            listings.listed(len(items), items[0].title)
    return listings.figures()


def mcpref_hub_listing(command, kind, count):
    from mcpref import Hub, ServerConfig

    def read_catalog():
        items = list(hub.tools(kinds=[kind.removesuffix("s")]))
        listings.listed(len(items), items[0].title)

    listings = Listings(count)
    with Hub([ServerConfig("s", command=command)], strict=True) as hub:
        read_catalog()
        hub.registry.refresh_discovery("s")
        read_catalog()
    return listings.figures()


def sdk_listing(command, kind, count):
    import asyncio

    sdk_client("stdio", command)  # imports it before the clock starts

    async def main():
        listings = Listings(count)
        async with sdk_client("stdio", command) as client:
            fetch = client.list_tools if kind == "tools" else client.list_resources
            for _ in range(2):
                pages = [await fetch()]
                while pages[-1].next_cursor:
                    pages.append(await fetch(cursor=pages[-1].next_cursor))
                items = [item for page in pages for item in getattr(page, kind)]
                listings.listed(len(items), items[0].title)
        return listings.figures()

    return asyncio.run(main())


def bare_listing(command, kind, count):
    listings = Listings(count)
    request, close = bare_client("stdio", command)
    for _ in range(2):
        pages = [request(f"{kind}/list")]
        while "nextCursor" in pages[-1]:
            pages.append(request(f"{kind}/list", cursor=pages[-1]["nextCursor"]))
        items = [item for page in pages for item in page[kind]]
        listings.listed(len(items), items[0]["title"])
    close()
    return listings.figures()


class Fleet:
    """Measures a client of many servers: from now until they are listed, and then while nothing happens."""

    IDLE_SECONDS = 2

    def __init__(self):
        self.start, self.before = time.perf_counter(), peak_megabytes()

    def listed(self, tools):
        import threading

        self.figures = {
            "start": time.perf_counter() - self.start,
            "growth": peak_megabytes() - self.before,
            "threads": threading.active_count(),
            "tools": tools,
        }
        self.cpu = time.process_time()

    def idled(self):
        return {**self.figures, "idle": (time.process_time() - self.cpu) / self.IDLE_SECONDS}


def mcpref_fleet(command, servers):
    from mcpref import Hub, ServerConfig

    fleet = Fleet()
    with Hub([ServerConfig(name=f"s{number}", command=command) for number in range(servers)], strict=True) as hub:
        fleet.listed(len(hub.tools()))
        time.sleep(fleet.IDLE_SECONDS)
        return fleet.idled()


def sdk_fleet(command, servers):
    import asyncio

    sdk_client("stdio", command)  # imports it before the clock starts

    async def hold(listings, done):
        async with sdk_client("stdio", command) as client:
            listings.put_nowait((await client.list_tools()).tools)
            await done.wait()

    async def main():
        fleet, listings, done = Fleet(), asyncio.Queue(), asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            for _ in range(servers):
                tasks.create_task(hold(listings, done))
            fleet.listed(sum(map(len, [await listings.get() for _ in range(servers)])))
            await asyncio.sleep(fleet.IDLE_SECONDS)
            done.set()
            return fleet.idled()

    return asyncio.run(main())


if __name__ == "__main__":
    work, job = globals()[sys.argv[1]], json.loads(sys.argv[2])
    if "calls" in job:
        laps = Laps(job.pop("calls"), job.pop("length"))
        work(laps, **job)
        figures = laps.figures()
    else:
        figures = work(**job)
    print(json.dumps({**figures, "peak": peak_megabytes()}))
