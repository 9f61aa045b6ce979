"""What a type checker is told about `**options` agrees with the signatures that take them.

conformance/interop/test_typing.py runs the type checkers themselves.
"""

import inspect
import sys
import typing

import pytest

import mcpref
from mcpref.client.keywords import ClientOptions, SharedOptions
from mcpref.hub.descriptor import CallOptions
from mcpref.hub.hub import HubOptions


def declared(options):
    return {name: hint.__forward_arg__ for name, hint in options.__annotations__.items()}


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.annotation for each in parameters if each.kind is each.KEYWORD_ONLY}


def test_each_set_of_options_has_the_names_and_types_of_its_signature():
    assert declared(ClientOptions) == keywords(mcpref.Client)
    assert declared(CallOptions) == keywords(mcpref.Hub.call)
    assert declared(HubOptions) == {**keywords(mcpref.Hub), **declared(SharedOptions)}


@pytest.mark.skipif(sys.version_info < (3, 10), reason="Python 3.9 cannot evaluate `X | None`")
def test_a_framework_can_evaluate_the_annotations_of_a_descriptor():
    assert typing.get_type_hints(mcpref.Descriptor.__call__)["options"] is typing.Any


def test_a_misspelt_option_of_a_hub_is_refused_at_run_time_too():
    with pytest.raises(mcpref.ConfigError, match="on_elict is not an option"):
        mcpref.Hub(on_elict=print)
