// A series at a glance: its last readings, then its forecast and band, on one scale.

import { svg } from "./dom.js";
import { extent } from "./numbers.js";

const [WIDTH, HEIGHT, MARGIN] = [200, 36, 3];
const ORIGIN = 0.7 * WIDTH; // the same in every row, so that the column has one "now"
const LEAST_STEPS = 24; // or a new series' few readings would look like a long past

export function sparkline({ past, forecast, low, high, limits }) {
  const [least, most] = extent([...past, ...forecast, ...low, ...high, ...limits]);
  const y = (value) => MARGIN + (HEIGHT - 2 * MARGIN) * (most > least ? (most - value) / (most - least) : 0.5);
  const point = (x, value) => (value == null ? [] : `${x.toFixed(1)},${y(value).toFixed(1)}`);
  const spacing = ORIGIN / Math.max(past.length - 1, LEAST_STEPS);
  const behind = past.flatMap((value, step) => point(ORIGIN - spacing * (past.length - 1 - step), value));
  const ahead = (values) =>
    [past.at(-1), ...values].flatMap((value, step) => point(ORIGIN + ((WIDTH - ORIGIN) * step) / values.length, value));
  const line = (kind, points) => svg("polyline", { class: kind, points: points.join(" ") });
  return svg(
    "svg",
    { class: "sparkline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    low.length > 0 && line("band", [...ahead(low), ...ahead(high).reverse()]),
    limits.map((limit) => line("limit", [point(0, limit), point(WIDTH, limit)])),
    line("reading", behind),
    forecast.length > 0 && line("forecast", ahead(forecast)),
  );
}
