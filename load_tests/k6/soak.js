// A long run of posts with a reader beside them. Its last third has to be as quick as its first, in bounded memory.
import { check } from "k6";
import { Gauge } from "k6/metrics";
import { batch, call, plan, post, rate, readings, seconds, setting, summary, turn, warmStreams } from "./common.js";

const BATCH = batch(10);
const third = { rate: rate(100), seconds: Math.ceil(seconds(1800) / 3) };
const phases = ["early", "middle", "late"].map((name) => ({ ...third, name }));
const memory = new Gauge("memory_mb");

export const options = plan(phases, { memory_mb: ["value>0", `value<${setting("MEMORY_MB", 1000, 1000000)}`] });
export const setup = () => warmStreams();

export default function (streams) {
  post(streams, readings(BATCH));
  if (turn() % (5 * third.rate) === 0) read(streams[0]);
}

function read(stream) {
  for (const part of ["entities", "history", "incidents"]) {
    check(call("GET", `${stream}/${part}?limit=100`), { [`${part} can be read`]: (it) => it.status === 200 });
  }
  const bytes = call("GET", "/metrics").body?.match(/^aloof_process_resident_memory_bytes\S* (\S+)/m);
  if (check(bytes, { "the metrics show memory": Boolean })) memory.add(bytes[1] / 1e6);
}

export { teardown } from "./common.js";
export const handleSummary = (data) => summary(phases, data);
