// One stream of many warm hosts. Each post has a point for each of the next BATCH hosts.
import { batch, plan, post, rate, readings, seconds, setting, store, summary, turn, warmStreams } from "./common.js";

const ENTITIES = setting("ENTITIES", 2000, 19999);
const BATCH = batch(100);
const WARM_UP = 110;
const HOSTS_AT_ONCE = 100;
const phases = [{ name: "entities", rate: rate(20), seconds: seconds(60) }];

export const options = plan(phases);

export function setup() {
  const streams = warmStreams(1);
  for (let first = 0; first < ENTITIES; first += HOSTS_AT_ONCE) {
    const hosts = Math.min(HOSTS_AT_ONCE, ENTITIES - first);
    store(streams[0], readings(hosts * WARM_UP, (row) => `host-${first + (row % hosts)}`));
  }
  return streams;
}

export default (streams) => post(streams, readings(BATCH, (row) => `host-${(turn() * BATCH + row) % ENTITIES}`));
export { teardown } from "./common.js";
export const handleSummary = (data) => summary(phases, data);
