// Turns figures into text. One that is not known yet is NaN, and shows as a dash.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

const ifKnown = (format) => (n) => (Number.isFinite(n) ? format(n) : "–");

export const count = ifKnown((n) => whole.format(n));
export const brief = ifKnown((n) => compact.format(n));
export const rate = ifKnown((n) => `${compact.format(Math.round(n * 10) / 10)}/s`);
export const percent = ifKnown((share) => `${Math.floor(share * 100 + 1e-9)}%`);

export const bytes = ifKnown((n) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${rounded.format(n / 1024 ** power)} ${units[power]}`;
});

export const duration = ifKnown((seconds) => {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const [unit, size] = units.find(([, size]) => seconds >= size) ?? ["ms", 0.001];
  return `${rounded.format(seconds / size)} ${unit}`;
});

// instant takes Unix milliseconds.
export const instant = ifKnown((ms) => new Date(ms).toISOString().replace("T", " ").replace("Z", " UTC"));

export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

// ranges writes [0, 1, 2, 5] as "0–2, 5".
export function ranges(numbers) {
  const runs = [];
  for (const n of numbers.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.last === n - 1) runs.at(-1).last = n;
    else runs.push({ first: n, last: n });
  }
  return runs.map(({ first, last }) => (first === last ? first : `${first}–${last}`)).join(", ");
}

// elide cuts from the middle, since names tend to share a start and differ at the end.
export function elide(text, length) {
  const letters = [...text];
  if (letters.length <= length) return text;
  const head = Math.floor((length - 1) / 3);
  return `${letters.slice(0, head).join("")}…${letters.slice(head + 1 - length).join("")}`;
}
