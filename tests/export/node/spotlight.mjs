// Spotlight's own routes, envelope parser and error formatter, on loopback. Its command line is not
// used, because that listens on every address and starts a Sentry client that reports to its makers.
// Prints the port, then one line of JSON for each envelope that arrives. Argument: node_modules.
const [modules] = process.argv.slice(2);
const spotlight = (path) => import(`${modules}/@spotlightjs/spotlight/dist/server/${path}`);

const { serve } = await import(`${modules}/@hono/node-server/dist/index.mjs`);
const { default: routes } = await spotlight("routes/index.js");
const { getBuffer } = await spotlight("utils/getBuffer.js");
const { formatErrorEnvelope } = await spotlight("formatters/md/errors.js");

getBuffer().subscribe((received) => {
  const envelope = received.getParsedEnvelope()?.envelope;
  console.log(JSON.stringify({ envelope, errors: formatErrorEnvelope(received) }));
});
serve({ fetch: routes.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) => console.log(port));
