// Numbers, times and incidents in words.

export const count = (amount, one, many = `${one}s`) => `${amount.toLocaleString("en")} ${amount === 1 ? one : many}`;

export function number(value, digits = 4) {
  if (typeof value !== "number") return value ?? "–";
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-4)) return value.toExponential(digits - 2);
  return value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

export const times = (severity) => (severity == null ? "–" : severity > 999 ? ">999×" : `${severity.toFixed(severity < 9.95 ? 1 : 0)}×`);

export function duration(milliseconds) {
  const units = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
  const seconds = Math.max(0, milliseconds / 1000);
  const [name, length] = units.find(([, length]) => seconds >= 2 * length) ?? units.at(-1);
  return count(Math.round(seconds / length), name);
}

export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function ago(time) {
  const age = Date.now() - new Date(time);
  if (age > -60_000 && age < 2000) return "just now";
  return age > 0 && age < 7 * 86_400_000 ? `${duration(age)} ago` : moment(time);
}

// As Prometheus writes a series.
export function entityName({ __name__, ...labels }) {
  return [__name__, ...Object.entries(labels).map(([name, value]) => `${name}=${value}`)].filter(Boolean).join(" ");
}

export const sameLabels = (one, other = {}) => Object.keys(one).length === Object.keys(other).length && Object.keys(one).every((name) => one[name] === other[name]);

export function standing(incident) {
  if (incident.status === "open") return "Still going";
  if (incident.ending === "new_baseline") return incident.returned ? "Back to its old level" : "Settled at a new level";
  return incident.ending === "recovered" ? "Over" : "Outcome unknown";
}

export const isOver = (incident) => incident.ending === "recovered" || Boolean(incident.returned);
