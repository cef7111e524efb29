// Formats numbers, times and metadata for display.

export function formatNumber(number) {
  return number.toLocaleString("en");
}

export function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatRate(rate) {
  return `1 in ${formatNumber(Math.round(1 / rate))}`;
}

export function formatScore({ score, threshold }) {
  return `Score ${score.toFixed(3)}, needed ${threshold.toFixed(3)}.`;
}

export function formatTime(isoTime) {
  return new Date(isoTime).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
}

/** Returns `isoTime` in the local time zone, as the value of a datetime-local input. */
export function formatLocalDateTime(isoTime) {
  const time = new Date(isoTime);
  return new Date(time - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function formatMetadata(metadata) {
  const formatValue = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return Object.entries(metadata ?? {})
    .map(([key, value]) => `${key}: ${formatValue(value)}`)
    .join(", ");
}
