export const count = (number) => number.toLocaleString("en");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function bytes(number) {
  const power = Math.min(Math.floor(Math.log10(number || 1) / 3), 4);
  const scaled = number / 1000 ** power;
  return `${scaled.toFixed(power && scaled < 100 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const dollars = (amount) =>
  amount.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: 4 });

export const duration = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

export const day = (time) => new Date(time).toLocaleDateString("en", { month: "short", day: "numeric" });

export const date = (time) => new Date(time).toLocaleDateString("en", { dateStyle: "medium" });

export const clock = (time, timeStyle = "medium") =>
  new Date(time).toLocaleTimeString("en-GB", { timeStyle });

const isToday = (time) => new Date(time).toDateString() === new Date().toDateString();

export const moment = (time) => (isToday(time) ? clock(time) : `${day(time)} ${clock(time)}`);

export const words = (code) => code.replaceAll("_", " ");

export const authority = ({ host, port }) => `${host.includes(":") ? `[${host}]` : host}:${port}`;
