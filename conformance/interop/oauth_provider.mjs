// Makes pairs of a real oidc-provider and a gateway that trusts it: `node oauth_provider.mjs NODE_MODULES`.
//
// oauth_site.py posts commands to the port that this announces, and says what the options mean. Each pair has ports of
// its own, so one process serves every test. The provider keeps its defaults, but for what an MCP server needs of it.
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import http from "node:http";
import { createRequire } from "node:module";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";

import { Gateway } from "./oauth_gateway.mjs";

const { resolve } = createRequire(`${process.argv[2]}/`);
const load = (name) => import(pathToFileURL(resolve(name)));
const [{ Provider, errors }, jose] = await Promise.all([load("oidc-provider"), load("jose")]);

const SCOPES = ["read", "write"];
const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });

function configuration(resource, options) {
  const gateway = { client_id: "gateway", client_secret: "gateway-secret", grant_types: [] };
  const getResourceServerInfo = (_context, indicator) => {
    if (![resource, `${resource}/other`].includes(indicator)) throw new errors.InvalidTarget();
    return { scope: SCOPES.join(" "), accessTokenFormat: options.token_format };
  };
  return {
    clients: [gateway, ...options.clients].map((client) => ({ redirect_uris: [], response_types: [], ...client })),
    jwks: { keys: [signingKey] },
    scopes: ["openid", "offline_access", ...(options.lists_scopes ? SCOPES : [])],
    rotateRefreshToken: true, // By default, only for a public client without DPoP.
    ttl: { AccessToken: ({ oidc }) => (oidc.params.code ? options.first_lifetime : 3600) },
    features: {
      registration: { enabled: true },
      clientCredentials: { enabled: true },
      introspection: { enabled: true },
      revocation: { enabled: options.revocation },
      resourceIndicators: { getResourceServerInfo },
      dPoP: options.provider_nonce ? { nonceSecret: randomBytes(32), requireNonce: () => true } : {},
    },
  };
}

async function listen() {
  const server = http.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}

// The commands for a new pair.
async function makeSite(options) {
  const [[providerServer, issuer], [gatewayServer, origin]] = [await listen(), await listen()];
  const url = origin + new URL(options.upstream).pathname;
  const [events, news, accessTokens] = [[], new EventEmitter(), []];
  const record = (event) => news.emit("event", events.push(event));

  const provider = new Provider(issuer, configuration(url, options));
  provider.on("access_token.saved", (token) => accessTokens.push([provider.AccessToken, token.jti]));
  provider.on("client_credentials.saved", (token) => accessTokens.push([provider.ClientCredentials, token.jti]));
  provider.use(async (context, next) => {
    if (options.alias) context.path = context.path.replace("/common", "");
    await next();
    const { route, params } = context.oidc ?? {};
    if (route === "discovery" && options.hides_pkce) delete context.body.code_challenge_methods_supported;
    if (["token", "registration", "revocation"].includes(route)) {
      const { error, access_token, refresh_token } = context.body ?? {};
      record({ at: route, grant: params?.grant_type, error, access_token, refresh_token });
    }
  });
  providerServer.on("request", provider.callback());
  const gateway = new Gateway({ jose, resource: url, issuer, options, record });
  gatewayServer.on("request", (request, response) => {
    gateway.handle(request, response).catch((error) => response.writeHead(500).end(String(error)));
  });

  return {
    addresses: () => ({ url, issuer }),
    change_nonce: () => gateway.changeNonce(),
    hold_refusals: ({ count }) => gateway.holdRefusals(count),
    async events({ at_least }) {
      while (events.length < at_least) await once(news, "event");
      return events;
    },
    async expire_tokens() {
      for (const [{ adapter }, id] of accessTokens.splice(0)) {
        const stored = await adapter.find(id);
        if (stored) await adapter.upsert(id, { ...stored, exp: stored.iat - 3600 }, 3600);
      }
    },
    // It keeps its port, so that no other program can take it and be sent a token.
    break_provider() {
      providerServer.on("connection", (socket) => socket.destroy()).closeAllConnections();
    },
    stop() {
      for (const server of [providerServer, gatewayServer]) server.close().closeAllConnections();
    },
  };
}

const sites = new Map();
const [control] = await listen();
control.on("request", async (request, response) => {
  const [, name, command] = request.url.split("/");
  const parameters = await json(request);
  if (!sites.has(name)) sites.set(name, await makeSite(parameters));
  response.end(JSON.stringify((await sites.get(name)[command](parameters)) ?? null));
});
