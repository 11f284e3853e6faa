// Verdicts over time: what passed stands above the line, and what was refused hangs below it.

import { el, svg } from "./dom.js";
import { clock, count, day } from "./format.js";

const HEIGHT = 176;
const TICKS = 6;
const utc = (options) => (time) => new Date(time).toLocaleDateString("en", { ...options, timeZone: "UTC" });
const LABELS = {
  minute: (time) => clock(time, "short"),
  hour: (time) => `${day(time)} ${clock(time, "short")}`,
  day: utc({ month: "short", day: "numeric" }),
  month: utc({ month: "short", year: "numeric" }),
};

export function chart(timeline, bucket, link) {
  const most = (measure) => Math.max(1, ...timeline.map(measure));
  const above = most((each) => each.allowed + each.would_deny);
  const below = Math.max(most((each) => each.refused), Math.ceil(above / 5));
  const scale = HEIGHT / (above + below);
  const line = above * scale;
  const tall = (number) => (number ? Math.max(number * scale, 1.5) : 0);
  const share = (columns) => `${(100 * columns) / timeline.length}%`;
  const label = LABELS[bucket];

  function column({ name, allowed, would_deny: reported, refused }, place) {
    const bar = (tone, y, height) => svg(`rect.${tone}`, { x: share(place + 0.17), width: share(0.66), y, height, rx: 1 });
    const summary = `${label(name)}: ${count(allowed)} allowed, ${count(refused)} refused, ${count(reported)} would be refused`;
    return svg("a", { href: link(name, timeline[place + 1]?.name), tabindex: -1 },
      svg("title", summary),
      svg("rect.column", { x: share(place), width: share(1), height: HEIGHT }),
      bar("good", line - 1 - tall(allowed), tall(allowed)),
      bar("warn", line - 1 - tall(allowed) - tall(reported), tall(reported)),
      bar("bad", line + 1, tall(refused)));
  }

  const rule = (kind, y, number) => [
    svg(`line.${kind}`, { x2: "100%", y1: y, y2: y }),
    svg("text", { x: -8, y: y + 4, "text-anchor": "end" }, number.toLocaleString("en", { notation: "compact" })),
  ];
  const step = Math.ceil(timeline.length / TICKS);
  const ticks = timeline.map(({ name }, place) =>
    place % step === 0 && place + step / 2 < timeline.length &&
    svg("text", { x: share(place), y: HEIGHT + 19, class: place % (2 * step) > 0 && "wide" }, label(name)));
  return el("div.chart",
    svg("svg", { height: HEIGHT + 24, role: "img", "aria-label": `Allowed and refused requests, by the ${bucket}` },
      rule("grid", 0, above), rule("grid", HEIGHT, below), timeline.map(column), rule("gate", line, 0), ticks));
}

/** A thin bar. `parts` are [tone, amount], and `whole` fills its width. */
export function meter(parts, whole) {
  let start = 0;
  return svg("svg.meter", { "aria-hidden": "true" }, parts.map(([tone, amount]) => {
    const width = (100 * amount) / whole;
    const part = svg(`rect.${tone}`, { x: `${start}%`, width: `${width}%`, height: "100%" });
    start += width;
    return part;
  }));
}
