// Figures as the command line writes them.
const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

export const number = (value) => whole.format(value);

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const percent = (fraction, digits = 0) => `${(100 * fraction).toFixed(digits)}%`;

export function size(bytes) {
  let unit = 0;
  for (; Math.abs(bytes) >= 1023.95 && unit + 1 < UNITS.length; ++unit) bytes /= 1024;
  return `${bytes.toFixed(unit === 0 ? 0 : 1)} ${UNITS[unit]}`;
}

export function duration(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds} s`;
  if (hours === 0) return `${minutes} min`;
  return hours < 48 ? `${hours} h ${minutes % 60} min` : `${Math.round(hours / 24)} days`;
}

export function ago(epochMs) {
  const ms = Date.now() - epochMs;
  return ms < 60_000 ? "just now" : `${duration(ms)} ago`;
}

// The first few, and how many more there are.
export function some(items, most = 12) {
  const shown = items.slice(0, most).join(", ");
  return items.length > most ? `${shown} and ${number(items.length - most)} more` : shown;
}

// A name such as orders-0 at the start keeps its case.
export function sentence(text) {
  if (!text) return "";
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()).replace(/\.?$/, ".");
}
