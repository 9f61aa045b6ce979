"""A server gets no more than its host gives it: denials, disabled servers and sandboxes."""

import fnmatch
import random

import pytest

from mcpref import ServerConfig

ONE = {"command": "server"}
TOOLS = ["find", "rm", "rm.all"]


def offered(server, tools=TOOLS):
    assert server.error is None
    return [name for name in tools if server.enabled and not server.hides({"name": name})]


def zed(**profile):
    return {"agent": {"default_profile": "p", "profiles": {"p": profile}}}


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("opencode.json", {"tools": {"my*": False}}, []),
        ("opencode.json", {"tools": {"*": False, "my_db_find": True}}, ["find"]),
        ("opencode.json", {"tools": {"my_db_rm_all": False, "other_*": False, "bash": False}}, ["find", "rm"]),
        ("opencode.json", {"permission": "deny"}, []),
        ("opencode.json", {"permission": {"*_r?": {"*": "deny"}, "bash": {"*": "deny"}}}, ["find"]),
        ("opencode.json", {"permissions": [{"action": "my_db_f*", "resource": "*", "effect": "deny"}]}, TOOLS[1:]),
        ("opencode.json", {"tools": {"my*": False}, "agent": {"build": {"tools": {"my_db_rm": True}}}}, ["rm"]),
        ("opencode.json", {"tools": {"my*": False}, "agent": {"other": {"tools": {"my*": True}}}}, []),
        (".gemini/settings.json", {"tools": {"exclude": ["rm", "mcp_my_db_find", "mcp_x_rm.all"]}}, ["rm.all"]),
        ("opencode.json", {"permission": {"my_db_rm_*": "deny", "my_db_rm_one": "allow"}}, ["find", "rm"]),
        (".gemini/settings.json", {"allowMCPServers": []}, TOOLS),
        (".gemini/settings.json", {"allowMCPServers": ["other"]}, []),
        (".zed/settings.json", {"disable_ai": "true"}, []),
        ("service.json", {"tools": ["a"], "permissions": {"read": 1}}, TOOLS),
        (".gemini/settings.json", {"excludeMCPServers": ["my db"]}, []),
        (".gemini/settings.json", {"admin": {"mcp": {"enabled": False}}, "tools": {"sandbox": False}}, []),
        (".vscode/settings.json", {"chat.mcp.access": "none"}, []),
        (".zed/settings.json", {"disable_ai": True}, []),
        (".zed/settings.json", {"agent": {"dock": "left"}}, TOOLS),
        (".zed/settings.json", {"agent": {"default_profile": "ask"}}, []),
        (".zed/settings.json", zed(context_servers={"my db": {"tools": {"find": True}}}), ["find"]),
        (
            ".zed/settings.json",
            zed(enable_all_context_servers=True, context_servers={"my db": {"tools": {"find": False}}}),
            TOOLS[1:],
        ),
        (
            ".zed/settings.json",
            {"agent": {"tool_permissions": {"default": "deny", "tools": {"mcp:my db:rm": {"default": "allow"}}}}},
            ["rm"],
        ),
        ("mcp.json", {"agent": {"default_profile": "ask"}, "sandbox": True}, TOOLS),
    ],
)
def test_what_the_rest_of_the_file_denies(load, caplog, name, settings, expected):
    (server,) = load({"mcpServers": {"my db": ONE}, **settings}, name)
    assert (offered(server), caplog.messages) == (expected, [])


def test_opencodes_rules_never_offer_more_than_matching_the_whole_name_would(load):
    rng = random.Random(3)
    tools = ["a", "b", "ab", "a_b", "ba", "b_a_b"]
    exact = 0
    for _ in range(150):
        rules = {"".join(rng.choices("ab_**?", k=rng.randint(1, 5))): rng.random() < 0.3 for _ in range(3)}
        (server,) = load({"mcp": {"a_b": ONE}, "tools": rules}, "opencode.json")
        verdicts = {t: [on for rule, on in rules.items() if fnmatch.fnmatchcase(f"a_b_{t}", rule)] for t in tools}
        by_host = [tool for tool in tools if [True, *verdicts[tool]][-1]]
        assert set(offered(server, tools)) <= set(by_host), rules
        if not any(rules.values()) and "?" not in "".join(rules):
            assert offered(server, tools) == by_host, rules
            exact += by_host != tools
    assert exact > 5


def test_an_exception_does_not_widen_the_entrys_own_list(load):
    document = {"mcp": {"s": {**ONE, "enabledTools": ["rm"]}}, "tools": {"*": False, "s_find": True}}
    assert "find" not in offered(load(document)[0])


def test_claude_codes_settings_beside_its_file(load, caplog):
    settings = {"permissions": {"deny": ["mcp__a__rm", "mcp__b", "Bash(rm *)"]}, "disabledMcpjsonServers": ["c"]}
    load(settings, ".claude/settings.json")
    load({"permissions": {"ask": ["mcp__a"]}}, ".claude/settings.local.json")
    caplog.clear()
    servers = load({"mcpServers": dict.fromkeys(["a", "b", "c", "bb"], ONE)}, ".mcp.json")
    assert [offered(server) for server in servers] == [["find", "rm.all"], [], [], TOOLS]
    assert len(caplog.messages) == 1 and "permissions.ask asks for approval" in caplog.text


@pytest.mark.parametrize(
    ("other", "name", "expected"),
    [
        (".claude/settings.json", ".mcp.json", "restrictions in another file are not applied"),
        ("goose/permission.yaml", "goose/config.yaml", "permission.yaml, which mcpref does not read"),
    ],
)
def test_a_file_of_restrictions_that_is_not_read_is_warned_of(load, caplog, other, name, expected):
    load("{", other, lenient=True)
    assert load({"mcpServers": {"s": ONE}}, name) != [] and expected in caplog.messages[-1]


@pytest.mark.parametrize(
    ("keys", "settings", "expected"),
    [
        ({"sandboxEnabled": True}, {}, "s.sandboxEnabled: is unsupported: mcpref has no sandbox"),
        ({}, {"tools": {"sandbox": "docker"}}, "tools.sandbox cannot be honoured: mcpref has no sandbox"),
        ({"experimental_environment": "remote"}, {}, "would run it on this machine"),
        ({"env_vars": [{"name": "A", "source": "remote"}]}, {}, "remote machine"),
    ],
)
def test_a_server_that_would_run_less_confined_is_refused(load, keys, settings, expected):
    servers = {"s": {**ONE, **keys}, "web": {"url": "http://127.0.0.1:1/mcp", "sandboxEnabled": False}}
    refused, web = load({"servers": servers, **settings})
    assert expected in refused.error and web.error is None


def test_the_files_defaults_yield_to_an_entrys_own(load):
    servers = {"a": {"url": "http://127.0.0.1:1/mcp"}, "b": {**ONE, "timeout": 5}}
    a, b = load({"servers": servers, "context_server_timeout": 90, "mcp_oauth_callback_port": 81})
    assert (a.timeout, a.oauth, b.timeout, b.oauth) == (90, {"redirect_uri": "http://127.0.0.1:81/callback"}, 5, None)
    assert load({"servers": servers, "context_server_timeout": "soon"})[0].error is None


def test_any_value_under_any_key_outside_the_entries_leaves_the_file_loadable(load):
    from mcpref.config.restrictions import RESTRICTIONS

    keys = [key.replace("<agent>", "build") for key in RESTRICTIONS if key not in ("mcp.allowed", "mcp.excluded")]
    odd = [True, -1, "", "x", [], [[]], [None], [{"action": "*", "effect": []}], {}, {"*": {"*": []}}, {"tools": [1]}]
    for value in odd:
        for name in (".zed/settings.json", ".gemini/settings.json"):
            document = {"servers": {"s": ONE}, "projects": value, "default_agent": None, **dict.fromkeys(keys, value)}
            assert [type(server) for server in load(document, name)] == [ServerConfig]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("opencode.json", {"tools": {"s_*": "false"}}),
        ("opencode.json", {"permission": ["s_rm"]}),
        ("opencode.json", {"permissions": {"s_rm": "deny"}}),
        (".gemini/settings.json", {"admin.mcp.enabled": "never"}),
        (".zed/settings.json", {"agent": {"profiles": {"write": {"context_servers": {"s": {"tools": ["rm"]}}}}}}),
        (".zed/settings.json", {"agent.tool_permissions": {"tools": {"mcp:s:rm": "deny"}}}),
    ],
)
def test_a_denial_of_the_wrong_type_does_not_pass_for_none(load, name, settings):
    (server,) = load({"mcpServers": {"s": ONE}, **settings}, name)
    assert f"the file's {next(iter(settings))} cannot be honoured" in server.error and "must be" in server.error


@pytest.mark.parametrize("settings", [{"permissions.deny": [{"tool": "rm"}]}, {"chat.mcp.access": "nothing"}])
def test_a_rule_that_is_not_understood_is_warned_of(load, caplog, settings):
    assert offered(load({"mcpServers": {"s": ONE}, **settings})[0]) == TOOLS
    assert f"{next(iter(settings))} " in caplog.text and "is ignored" in caplog.text


def test_vs_codes_settings_beside_its_file(load):
    load({"chat.mcp.access": "none"}, "settings.json")
    assert load({"servers": {"s": ONE}}, ".vscode/mcp.json")[0].enabled
    load({"chat.mcp.access": "none"}, ".vscode/settings.json")
    assert not load({"servers": {"s": ONE}}, ".vscode/mcp.json")[0].enabled


def test_another_hosts_keys_in_a_nearby_file_do_not_count(load):
    load({"mcp": {"allowed": "x"}, "tools": {"*": False}}, ".claude/settings.json")
    assert offered(load({"mcpServers": {"s": ONE}}, ".mcp.json")[0]) == TOOLS


def test_servers_past_the_limit_on_rules_fail_and_are_not_left_unrestricted(load):
    servers = load({"mcpServers": {f"s{n}": ONE for n in range(6)}, "tools": {"*": False, "other": [0] * 99_998}})
    assert [offered(server) for server in servers[:5]] == [[]] * 5 and "limit of 500000" in servers[5].error
