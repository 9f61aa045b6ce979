"""Providers that break a rule are refused, until the setting that the error names is given."""

import re

import pytest

import mcpref
from tests.auth.site import AUTHORIZE, METADATA, TOKEN, approve


def test_pkce_that_is_not_declared(site):
    site.amend(METADATA, code_challenge_methods_supported=None)
    with pytest.raises(mcpref.AuthRequired, match="set `assume_pkce: true`"):
        site.echo(site.oauth())
    site.echo(site.oauth(assume_pkce=True))
    assert [request.query["code_challenge_method"] for request in site.seen(AUTHORIZE)] == ["S256"]


def test_a_provider_that_declares_only_plain_is_still_refused(site):
    site.amend(METADATA, code_challenge_methods_supported=["plain"])
    with pytest.raises(mcpref.AuthRequired, match="not safe$"):
        site.echo(site.oauth(assume_pkce=True))


def redirected_with(iss):
    return lambda url: re.sub("&iss=[^&]*", f"&iss={iss}", approve(url))


def test_an_issuer_for_many_tenants(site):
    template = site.origin + "/{tenantid}/v2.0"
    site.amend(METADATA, issuer=template)
    site.offer_revocation()
    with pytest.raises(mcpref.AuthRequired, match=re.escape(f"set `metadata_issuer: {template}` in")):
        site.echo(site.oauth())
    auth = site.oauth(metadata_issuer=template, on_authorize=redirected_with(f"{site.origin}/12ab-34cd/v2.0"))
    site.echo(auth)
    site.provider.expire_tokens()
    site.echo(auth)
    told = []
    auth.logout(on_revocation=lambda revoked, sentence: told.append(revoked))
    assert site.provider.grants == ["authorization_code", "refresh_token"] and told == [True]


@pytest.mark.parametrize("iss", ["{origin}/a/b/v2.0", "{origin}//v2.0", "https://other.example/a/v2.0"])
def test_the_placeholder_stands_for_one_tenant_only(site, iss):
    template = site.origin + "/{tenantid}/v2.0"
    site.amend(METADATA, issuer=template)
    with pytest.raises(mcpref.AuthRequired, match="`iss` is"):
        site.echo(site.oauth(metadata_issuer=template, on_authorize=redirected_with(iss.format(origin=site.origin))))
    assert not site.seen(TOKEN)


def test_another_host_can_pose_as_the_allowed_issuer_only_if_it_is_named_too(site):
    allowed = "https://login.example/tenant"
    site.amend(METADATA, issuer=allowed)
    with pytest.raises(mcpref.AuthRequired, match=f"and `issuer: {site.issuer}`"):
        site.echo(site.oauth(metadata_issuer=allowed))
    with pytest.raises(mcpref.AuthRequired, match="gives its issuer as"):
        site.echo(site.oauth(metadata_issuer=allowed + "2", issuer=site.issuer))
    site.echo(site.oauth(metadata_issuer=allowed, issuer=site.issuer, on_authorize=redirected_with(allowed)))
