// A constant rate of posts to a few warm streams.
import { batch, plan, post, rate, readings, seconds, summary, warmStreams } from "./common.js";

const BATCH = batch(1);
const phases = [{ name: "steady", rate: rate(200), seconds: seconds(60) }];

export const options = plan(phases);
export const setup = () => warmStreams();
export default (streams) => post(streams, readings(BATCH));
export { teardown } from "./common.js";
export const handleSummary = (data) => summary(phases, data);
