// Numbers as a person reads them.

export const NONE = "–";

const formats = new Map();

function written(value, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options }));
  return formats.get(key).format(value).replaceAll("-", "−").replace("E", "e");
}

export const count = (value) => written(value, {});
export const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const score = (value) => (value == null ? NONE : value.toFixed(value < 10 ? 1 : 0));

/** The least and the greatest, passing over gaps. */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) if (value != null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return [low, high];
}

/** Writes numbers to three digits of how far `values` range, so that those of one series line up. */
export function scaledTo(values) {
  const [low, high] = extent(values);
  const range = high > low ? high - low : Math.abs(high);
  const decimals = range && isFinite(range) ? Math.max(0, 2 - Math.floor(Math.log10(range))) : 0;
  return (value, signDisplay = "negative") => {
    if (value == null) return NONE;
    if (value && (Math.abs(value) >= 1e12 || (decimals > 6 && Math.abs(value) < 1e-3))) {
      return written(value, { notation: "scientific", maximumSignificantDigits: 4, signDisplay });
    }
    const digits = Math.min(decimals, 6);
    return written(value, { minimumFractionDigits: digits, maximumFractionDigits: digits, signDisplay });
  };
}

/** A number that someone chose, such as a limit, with the digits that they gave it. */
export const exact = (value) =>
  written(value, { maximumSignificantDigits: 12, notation: Math.abs(value) < 1e12 ? "standard" : "scientific" });
