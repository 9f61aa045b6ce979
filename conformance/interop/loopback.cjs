// Loaded before a Node program (`node --require`) to keep it on loopback.
// server-everything and the official suite listen on every interface, and neither has an option for it.
const fs = require("node:fs");
const { Server } = require("node:net");

// Giving listen() a host would make the bind asynchronous, and the suite reads its port at once. So go one step lower.
const bind = Server.prototype._listen2;
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};

const listen = Server.prototype.listen;
Server.prototype.listen = function (...options) {
  this.prependOnceListener("listening", () => {
    const { address, port } = this.address();
    if (address !== "127.0.0.1") {
      // _listen2 is internal to Node, so do not trust that it was called.
      console.error(`refusing to listen on ${address}`);
      process.exit(1);
    }
    if (process.env.PEER_READY_FD) fs.writeSync(Number(process.env.PEER_READY_FD), `${port}\n`);
  });
  return listen.apply(this, options);
};

// One of server-everything's tools downloads a URL, by default a public one.
process.env.GZIP_ALLOWED_DOMAINS = "localhost";
