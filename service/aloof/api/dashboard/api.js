// The service's public routes. Every address is relative, so the page works under any prefix.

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

export async function call(method, path, parameters = {}, body = undefined) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const options = { method, body: isJson ? JSON.stringify(body) : body, headers: isJson ? { "Content-Type": "application/json" } : {} };
  const reply = await fetch(path + query(parameters), options).catch(() => {
    throw new Refusal("The service does not answer.", 0);
  });
  const content = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Refusal(content.detail ?? `The service answered ${reply.status}.`, reply.status);
  return content;
}

export const get = (path, parameters) => call("GET", path, parameters);

export const streamPath = (name, rest = "") => `v1/streams/${encodeURIComponent(name)}${rest}`;

export const streamLink = (name, labels = {}) => `#/streams/${encodeURIComponent(name)}${query({ labels })}`;

export const incidentLink = ({ stream, id }) => `#/streams/${encodeURIComponent(stream)}/incidents/${encodeURIComponent(id)}`;

export const labelsIn = (parameters) => Object.fromEntries(parameters.getAll("label").map((pair) => pair.split(/=(.*)/s, 2)));

let names;
export async function detectorNames() {
  names ??= Object.keys((await get("openapi.json")).components.schemas.Config.properties.detector.discriminator.mapping);
  return ["auto", ...names.filter((name) => name !== "auto")];
}
