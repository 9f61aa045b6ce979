// An OAuth resource server in front of a real MCP server. It shares no code with mcpref.
//
// - The provider vouches for each token: by introspection, or for a JWT by its published keys.
// - A token that is bound to a key needs a DPoP proof (RFC 9449 sections 4.3 and 7), and never passes as a bearer token.
// - Every request needs the scope `read`. The tool `add` needs `write` too.
import { createHash, randomUUID } from "node:crypto";
import http from "node:http";
import { buffer } from "node:stream/consumers";

const ALGORITHMS = ["ES256", "Ed25519", "EdDSA", "PS256", "RS256"];
const METADATA_PATH = "/.well-known/oauth-protected-resource";

class Refusal extends Error {
  constructor(status, error, description, scope = "read") {
    super(description);
    Object.assign(this, { status, error, scope });
  }
}

function demand(condition, error, description) {
  if (!condition) throw new Refusal(401, error, description);
}

export class Gateway {
  #seenProofs = new Set();
  #nonces = [randomUUID()]; // Those that are accepted, the newest first.
  #held = [];
  #toHold = 0;

  constructor({ jose, resource, issuer, options, record }) {
    Object.assign(this, { jose, resource, issuer, options, record });
    this.origin = new URL(resource).origin;
    this.providerKeys = jose.createRemoteJWKSet(new URL(`${issuer}/jwks`));
  }

  changeNonce() {
    this.#nonces = [randomUUID()];
  }

  // Answer the next `count` refusals all at once, so that their senders race for a new token.
  holdRefusals(count) {
    this.#toHold = count;
  }

  async handle(request, response) {
    const { pathname } = new URL(request.url, this.origin);
    if (pathname.startsWith(METADATA_PATH)) return this.#sendMetadata(response);
    const body = await buffer(request);
    const message = await new Response(body).json().catch(() => ({})); // It is the MCP server that judges a body.
    const event = { method: request.method, rpc: message.method };
    try {
      const claims = await this.#authenticate(request, pathname);
      const needed = message.method === "tools/call" && message.params.name === "add" ? "write" : "read";
      if (!claims.scope?.split(" ").includes(needed)) throw new Refusal(403, "insufficient_scope", "scope", needed);
      if (this.options.server_nonce === "rolling") {
        // A nonce may also come with a success (section 8.2). Requests overlap, so the last few stay good.
        this.#nonces = [randomUUID(), ...this.#nonces.slice(0, 3)];
        response.setHeader("DPoP-Nonce", this.#nonces[0]);
      }
      const { scope, sub, client_id, cnf } = claims;
      this.record({ ...event, at: "accepted", scope, sub, client_id, jkt: cnf?.jkt });
      this.#forward(request, body, response, (status) => this.record({ ...event, at: "answered", status }));
    } catch (refusal) {
      if (!(refusal instanceof Refusal)) throw refusal;
      this.record({ ...event, at: "refused", why: refusal.message });
      this.#held.push(() => this.#refuse(response, refusal));
      if (this.#held.length < this.#toHold) return;
      this.#toHold = 0;
      for (const send of this.#held.splice(0)) send();
    }
  }

  async #authenticate(request, pathname) {
    const [scheme, token] = (request.headers.authorization ?? "").split(" ");
    demand(token, undefined, "no token");
    const claims = await this.#claimsOf(token);
    demand(claims?.iss === this.issuer && claims.exp > Date.now() / 1000, "invalid_token", "not active");
    demand([claims.aud].flat().includes(this.resource), "invalid_token", "wrong audience");
    const jkt = claims.cnf?.jkt;
    demand(jkt || !this.options.require_dpop, "invalid_token", "not bound to a key");
    demand(scheme.toLowerCase() === (jkt ? "dpop" : "bearer"), "invalid_token", "wrong scheme");
    if (jkt) await this.#checkProof(request, pathname, token, jkt);
    return claims;
  }

  async #claimsOf(token) {
    if (this.options.token_format === "jwt") {
      const verified = this.jose.jwtVerify(token, this.providerKeys, { typ: "at+jwt" });
      return verified.then(({ payload }) => payload).catch(() => undefined);
    }
    const body = new URLSearchParams({ token, client_id: "gateway", client_secret: "gateway-secret" });
    const claims = await (await fetch(`${this.issuer}/token/introspection`, { method: "POST", body })).json();
    return claims.active && claims.token_type ? claims : undefined; // A refresh token is active too, but has no type.
  }

  async #checkProof(request, pathname, token, jkt) {
    const check = (condition, description) => demand(condition, "invalid_dpop_proof", description);
    const { jwtVerify, EmbeddedJWK, calculateJwkThumbprint } = this.jose;
    const proofs = request.headersDistinct.dpop ?? [];
    check(proofs.length === 1, "not one proof");
    const rules = { typ: "dpop+jwt", algorithms: ALGORITHMS, maxTokenAge: 60, clockTolerance: 5 };
    const { payload, protectedHeader } = await jwtVerify(proofs[0], EmbeddedJWK, rules).catch(({ code }) => {
      check(false, code);
    });
    check((await calculateJwkThumbprint(protectedHeader.jwk)) === jkt, "jkt");
    check(payload.htm === request.method, "htm");
    check(payload.htu === this.origin + pathname, "htu");
    check(payload.ath === createHash("sha256").update(token).digest("base64url"), "ath");
    check(typeof payload.jti === "string" && !this.#seenProofs.has(payload.jti), "jti");
    this.#seenProofs.add(payload.jti);
    demand(!this.options.server_nonce || this.#nonces.includes(payload.nonce), "use_dpop_nonce", "nonce");
  }

  #sendMetadata(response) {
    const metadata = {
      resource: this.resource,
      authorization_servers: [this.issuer + (this.options.alias ? "/common" : "")],
      scopes_supported: ["read"],
      dpop_signing_alg_values_supported: ALGORITHMS,
      dpop_bound_access_tokens_required: this.options.require_dpop,
    };
    response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify(metadata));
  }

  // Where both schemes are offered, the error goes with the one that the request used (section 7.2).
  #refuse(response, { status, error, message, scope }) {
    const usedDpop = this.options.require_dpop || /^dpop /i.test(response.req.headers.authorization);
    const common = `resource_metadata="${this.origin}${METADATA_PATH}", scope="${scope}"`;
    const problem = error ? `, error="${error}", error_description="${message}"` : "";
    const challenges = [`DPoP algs="${ALGORITHMS.join(" ")}", ${common}${usedDpop ? problem : ""}`];
    if (!this.options.require_dpop) challenges.unshift(`Bearer ${common}${usedDpop ? "" : problem}`);
    if (error === "use_dpop_nonce") response.setHeader("DPoP-Nonce", this.#nonces[0]);
    response.writeHead(status, { "WWW-Authenticate": challenges }).end();
  }

  #forward(request, body, response, onStatus) {
    const { authorization, dpop, ...headers } = request.headers;
    const url = new URL(request.url, this.options.upstream);
    const onward = http.request(url, { method: request.method, headers, agent: false }, (answer) => {
      onStatus(answer.statusCode);
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(response);
    });
    onward.on("error", () => response.destroy());
    response.on("close", () => onward.destroy());
    onward.end(body);
  }
}
