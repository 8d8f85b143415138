// A sudden multiple of the usual rate. The service may slow down and shed work, but has to answer properly and recover.
import { batch, plan, post, rate, readings, seconds, setting, summary, warmStreams } from "./common.js";

const BATCH = batch(1);
const usual = { rate: rate(100), seconds: Math.ceil(seconds(60) / 4) };
const phases = [
  { ...usual, name: "before" },
  { ...usual, name: "spike", rate: usual.rate * setting("SPIKE", 20, 100), overload: true },
  { ...usual, name: "recovery", overload: true },
  { ...usual, name: "after" },
];

export const options = plan(phases);
export const setup = () => warmStreams();
export default (streams) => post(streams, readings(BATCH));
export { teardown } from "./common.js";
export const handleSummary = (data) => summary(phases, data);
