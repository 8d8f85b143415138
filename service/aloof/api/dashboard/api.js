// The service's public routes. Every address is relative, so the page works under any prefix.

import { storedKey } from "./key.js";

const PATIENCE = 15_000;

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

function query({ labels = {}, ...others }) {
  const pairs = Object.entries(labels).map(([name, value]) => ["label", `${name}=${value}`]);
  for (const [name, value] of Object.entries(others)) {
    for (const each of [value].flat()) if (each != null && each !== "") pairs.push([name, each]);
  }
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

async function send(address, { headers, ...options }) {
  const key = storedKey();
  const reply = await fetch(address, { ...options, headers: { ...headers, ...(key && { Authorization: `Bearer ${key}` }) } }).catch(() => {
    throw new Refusal("The service does not answer.", 0);
  });
  if (reply.ok) return reply;
  if (reply.status === 401) dispatchEvent(new Event("keyneeded"));
  const problem = await reply.json().catch(() => null);
  throw new Refusal(problem?.detail ?? `The service answered ${reply.status}.`, reply.status);
}

export async function call(method, path, parameters = {}, body = undefined) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const options = { method, body: isJson ? JSON.stringify(body) : body, headers: isJson ? { "Content-Type": "application/json" } : {} };
  const signal = AbortSignal.timeout(method === "GET" && !/plane$|ranking$/.test(path) ? PATIENCE : 20 * PATIENCE);
  const content = await (await send(path + query(parameters), { ...options, signal })).json().catch(() => null);
  if (!content) throw new Refusal("The reply is not the service's.", 0);
  return content;
}

// Follows new events until the connection ends. EventSource would do, if it could send the key.
export async function readEvents(signal, onOpen, onEvent) {
  const reply = await send("v1/events/stream?after=now", { signal, cache: "no-store" });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  onOpen();
  for (let part, rest = ""; !(part = await reader.read()).done; ) {
    const messages = (rest + part.value).split("\n\n");
    rest = messages.pop();
    for (const [first, second] of messages.map((message) => message.split("\n"))) {
      if (first.startsWith("id: ") && second?.startsWith("data: ")) onEvent(JSON.parse(second.slice("data: ".length)));
    }
  }
}

export const get = (path, parameters) => call("GET", path, parameters);

export const streamPath = (name, rest = "") => `v1/streams/${encodeURIComponent(name)}${rest}`;

// An entity may have no labels, so the link says whether it means one.
export const streamLink = (name, labels) => `#/streams/${encodeURIComponent(name)}${labels ? query({ labels }) || "?unlabelled" : ""}`;

export const incidentLink = ({ stream, id }) => `#/streams/${encodeURIComponent(stream)}/incidents/${encodeURIComponent(id)}`;

export const labelsIn = (parameters) => (parameters.size ? Object.fromEntries(parameters.getAll("label").map((pair) => pair.split(/=(.*)/s, 2))) : null);

let names;
export async function detectorNames() {
  names ??= Object.keys((await get("openapi.json")).components.schemas.Config.properties.detector.discriminator.mapping);
  return ["auto", ...names.filter((name) => name !== "auto")];
}
