// How figures are worded.

export const count = (value) => value.toLocaleString("en-US");

export const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 }).format;

export const percent = (share) => `${Math.floor(100 * (share || 0))}%`;

export function number(value, digits = 6) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (Number.isInteger(value) && size < 1e9) return String(value);
  const rounded = Number(value.toPrecision(digits));
  return size < 1e-4 || size >= 1e9 ? rounded.toExponential() : String(rounded);
}

export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 1 ? 2 : seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes} min ${Math.floor(seconds % 60)} s`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ${minutes % 60} min` : `${Math.floor(minutes / 1440)} days`;
}

const dates = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export const when = (unixSeconds) => dates.format(unixSeconds * 1000);

export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

const SHOWN_ITEMS = 500;

/** Any JSON value. Long lists are cut; the downloads hold them whole. */
export function value(data) {
  if (typeof data === "number") return number(data, 8);
  if (Array.isArray(data)) {
    const more = data.length > SHOWN_ITEMS ? `, … ${count(data.length)} in all` : "";
    return `[${data.slice(0, SHOWN_ITEMS).map(value).join(", ")}${more}]`;
  }
  if (data && typeof data === "object") {
    return `{${Object.entries(data)
      .map(([name, item]) => `${name}: ${value(item)}`)
      .join(", ")}}`;
  }
  return String(data);
}

export function headline(best) {
  const values = Object.values(best?.objectives ?? {});
  return values.length ? values.map((item) => number(item, values.length > 1 ? 4 : 6)).join(", ") : "–";
}

export const isActive = (status) => status.state === "queued" || status.state === "running";

/** What to say under a job's progress bar. */
export function outlook(status) {
  if (!isActive(status)) return status.stop_reason ? `stopped by ${status.stop_reason}` : status.state;
  if (status.waiting) return "waiting";
  return status.seconds_left == null ? status.state : `about ${duration(status.seconds_left)} left`;
}
