import random
import threading
from contextlib import suppress

import pytest

import mcpref
from mcpref import Identity
from mcpref.mock import Tool
from mcpref.mock.call import served
from mcpref.mock.web import Response
from tests.hub.support import Events, both_eras, config, requests

ACME, BETA, SYSTEM = Identity("acme", "u1", "s1"), Identity("beta", "u2", "s2"), Identity("ops", "hub", "0")
COUNTER, UPDATED = "mock://counter", "mcp.resource_updated"


def identity_in(params):
    return tuple(params.get("_meta", {}).get(key) for key in ("tenant", "user", "session"))


def subscriptions(mock):
    listens = [
        each for each in requests(mock, "subscriptions/listen") if "resourceSubscriptions" in each["notifications"]
    ]
    return requests(mock, "resources/subscribe") + listens


@both_eras
def test_an_identity_travels_in_meta_and_the_default_does_not(serve, start, revision):
    mock = serve(revision=revision)
    hub = start(mock, default_identity=SYSTEM)
    for name in ("s_count", f"s__resource.{COUNTER}", "s__prompt.hello"):
        hub.call(name, identity=ACME)
    hub.subscribe("s", COUNTER, identity=ACME)
    sent = requests(mock) + requests(mock, "resources/read") + requests(mock, "prompts/get") + subscriptions(mock)
    assert list(map(identity_in, sent)) == [("acme", "u1", "s1")] * 4
    hub.call("s_count")
    assert identity_in(requests(mock)[-1]) == (None, None, None)


@pytest.mark.parametrize("parts", [("acme",), ("acme", "", "s"), ("acme", "u", None), (" ", "u", "s")])
def test_a_partial_identity_is_an_error(parts):
    with pytest.raises(mcpref.IdentityMissing, match="lacks"):
        Identity(*parts)


def test_a_required_identity_is_checked_before_anything_is_sent(serve, start):
    mock = serve()
    hub = start(mock, require_identity=True, default_identity=SYSTEM)
    registry, before = hub.registry, len(mock.received)
    by_name = ["get_server", "list_resources", "list_prompts", "health", "probe", "refresh_discovery"]
    actions = [
        (hub.call, "s_count"),
        (hub.tools().call, "s_count"),
        (hub.tools().get("s_count"),),
        (hub.subscribe, "s", COUNTER),
        (hub.unsubscribe, "s", COUNTER),
        (registry.list_servers,),
        (registry.set_raw_html_trust, "s", True),
        *((getattr(registry, name), "s") for name in by_name),
    ]
    for action, *arguments in actions:
        for identity in (None, {"tenant": "acme"}):
            with pytest.raises(mcpref.IdentityMissing):
                action(*arguments, identity=identity)
    assert len(mock.received) == before
    for action, *arguments in actions:
        action(*arguments, identity=ACME)
    assert len(requests(mock)) == 3


@both_eras
@pytest.mark.parametrize("transport", ["stdio", "streamable_http"])
def test_two_tenants_share_a_subscription(serve, start, revision, transport):
    mock = serve(revision=revision, transport=transport)
    hub = start(mock, default_identity=SYSTEM, clock=lambda: 42.0)
    events = Events(hub)

    def hearers():
        """Who hears of one change. The change to a list that follows it marks the end."""
        del events.seen[:]
        hub.call("s_count")
        first = events.next(UPDATED)
        assert (first.server, first.uri, first.time) == ("s", COUNTER, 42)
        hub.call("s_toggle", {"list": "prompts"})
        assert events.next("mcp.list_changed").identity == SYSTEM
        return [event.identity for event in events.seen if event.kind == UPDATED]

    for identity in (ACME, ACME, BETA):
        hub.subscribe("s", COUNTER, identity=identity)
    assert hearers() == [ACME, BETA]
    hub.unsubscribe("s", COUNTER, identity=BETA)
    hub.unsubscribe("s", COUNTER, identity=SYSTEM)
    assert hearers() == [ACME]
    assert [identity_in(each)[0] for each in subscriptions(mock)][-2:] == ["beta", "acme"]
    assert requests(mock, "resources/unsubscribe") == []
    hub.unsubscribe("s", COUNTER, identity=ACME)
    if revision == "2025-11-25":
        assert list(map(identity_in, requests(mock, "resources/unsubscribe"))) == [("acme", "u1", "s1")]
    else:
        mock.wait_for("subscriptions/listen", kind="cancelled", count=len(subscriptions(mock)))


@both_eras
def test_a_tenant_that_the_server_refuses_hears_nothing(serve, start, revision):
    def gate(request):
        if request.message and identity_in(request.message.get("params", {}))[0] == "beta":
            error = {"code": -32602, "message": "not yours"}
            return Response.json(200, {"jsonrpc": "2.0", "id": request.message["id"], "error": error})

    mock = serve(revision=revision, oauth=gate)
    hub = start(config("s", mock, keep_alive=0.1))
    events = Events(hub)
    hub.subscribe("s", COUNTER, identity=ACME)
    with pytest.raises(mcpref.RemoteError, match="not yours"):
        hub.subscribe("s", COUNTER, identity=BETA)
    for _ in range(2):
        hub.call("s_count")
        assert events.next(UPDATED).identity == ACME
    mock.stop()
    events.state("reconnecting")
    mock.start()
    events.state("online")
    hub.call("s_count")
    assert events.next(UPDATED).identity == ACME


@both_eras
def test_tenants_may_leave_while_the_server_is_away(serve, start, revision):
    away, handed_over = threading.Event(), threading.Event()

    def gate(request):
        tenant = identity_in((request.message or {}).get("params", {}))[0]
        if away.is_set() and tenant == "acme":
            handed_over.set()

    mock = serve(revision=revision, oauth=gate)
    hub = start(config("s", mock, keep_alive=0.1))
    events = Events(hub)
    for uri, identity in [(COUNTER, ACME), (COUNTER, BETA), ("mock://readme", BETA)]:
        hub.subscribe("s", uri, identity=identity)
    mock.stop()
    events.state("reconnecting")
    away.set()
    for uri in (COUNTER, "mock://readme"):
        hub.unsubscribe("s", uri, identity=BETA)
    mock.start()
    assert handed_over.wait(30)
    hub.subscribe("s", COUNTER, identity=ACME)  # which waits for the handing over to end
    hub.call("s_count")
    assert events.next(UPDATED).identity == ACME


def test_a_slow_subscription_holds_up_no_other(serve, start):
    asked, release = threading.Event(), threading.Event()

    def gate(request):
        if (request.message or {}).get("params", {}).get("uri") == "mock://readme":
            asked.set()
            release.wait(60)

    hub = start(config("s", serve(revision="2025-11-25", oauth=gate), timeout=120))
    events = Events(hub)
    slow = threading.Thread(target=hub.subscribe, args=("s", "mock://readme"))
    slow.start()
    assert asked.wait(30)
    hub.subscribe("s", COUNTER, identity=ACME)
    hub.call("s_count")
    assert events.next(UPDATED).identity == ACME and slow.is_alive()
    release.set()
    slow.join()


def test_a_sub_resource_goes_to_its_subscriber_and_a_stray_update_to_the_default(serve, start):
    def stray(call):
        for uri in (f"{COUNTER}/digits", f"{COUNTER}#1", f"{COUNTER}feit"):
            served(call).context.notify("notifications/resources/updated", {"uri": uri})
        return ""

    hub = start(serve(revision="2025-11-25", tools=[Tool("t", stray)]), default_identity=SYSTEM)
    events = Events(hub)
    hub.subscribe("s", COUNTER, identity=ACME)
    hub.call("s_t")
    heard = [events.next(UPDATED) for _ in range(3)]
    assert [event.identity for event in heard] == [ACME, ACME, SYSTEM]
    assert heard[0].uri == f"{COUNTER}/digits"


def test_an_update_goes_to_the_subscribers_of_every_uri_above_it(serve, start):
    rng = random.Random(4)
    uris = sorted({"m:" + "".join(rng.choices("ab//#?", k=rng.randint(0, 4))) for _ in range(80)})
    subscribed = rng.sample(uris, 20)

    def accept(request):
        if (request.message or {}).get("method") == "resources/subscribe":
            return Response.json(200, {"jsonrpc": "2.0", "id": request.message["id"], "result": {}})

    def update(call):
        for uri in [*uris, "m:" + "/" * 100_000, "end"]:
            served(call).context.notify("notifications/resources/updated", {"uri": uri})
        return ""

    def covers(above, uri):
        return uri.startswith(above) and (above.endswith("/") or uri[len(above) :][:1] in ("", "/", "#", "?"))

    hub = start(serve(revision="2025-11-25", oauth=accept, tools=[Tool("t", update)]))
    events = Events(hub, kinds=[UPDATED])
    for uri in subscribed:
        hub.subscribe("s", uri, identity=Identity(uri, "u", "s"))
    hub.call("s_t")
    events.next(UPDATED, uri="end")
    heard = sorted((event.uri, event.identity.tenant) for event in events.seen if event.identity and event.uri in uris)
    assert heard == sorted((uri, above) for uri in uris for above in subscribed if covers(above, uri))


def test_a_bad_listener_harms_only_itself(serve, start, caplog):
    hub, release, counts = start(serve()), threading.Event(), []
    listeners = [
        lambda event: release.wait(60),
        lambda event: 1 / 0,
        lambda event: counts.append(hub.call(f"s__resource.{COUNTER}").text),
    ]
    for listener in listeners:
        hub.events.subscribe(listener)
    events, leaver = Events(hub, kinds=["mcp.resource_*"]), []
    hub.events.subscribe(leaver.append)
    hub.events.subscribe(leaver.append)
    hub.subscribe("s", COUNTER)
    hub.call("s_count")
    events.next(UPDATED)
    hub.events.unsubscribe(leaver.append)
    hub.call("s_count")
    assert events.next(UPDATED).identity is None
    release.set()
    for listener in listeners:
        hub.events.unsubscribe(listener)  # which waits for its deliveries
    assert (len(events.seen), len(leaver), len(counts)) == (2, 1, 2)
    assert "ZeroDivisionError" in caplog.text


def test_a_listener_may_close_the_hub(serve, start):
    hub, closed = start(serve(transport="stdio")), threading.Event()
    hub.events.subscribe(lambda event: (hub.close(), closed.set()), kinds=["mcp.catalog_changed"])
    with suppress(mcpref.NotConnected):  # the notification comes before the reply
        hub.call("s_toggle", {"list": "tools"})
    assert closed.wait(30) and hub.registry.get_server("s").state == "offline"
