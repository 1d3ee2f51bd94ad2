// A series at a glance: its last readings, then its forecast and band, on one scale.

import { svg } from "./dom.js";
import { extent } from "./numbers.js";
import { runs } from "./runs.js";
import { SECOND } from "./time.js";

const [WIDTH, HEIGHT, MARGIN] = [200, 36, 3];
const ORIGIN = 0.7 * WIDTH; // the same in every row, so that the column has one "now"
const LEAST_STEPS = 24; // or a new series' few readings would look like a long past

export function sparkline(series, limits) {
  const { time, reading: past, forecast, low, high } = series.sparkline;
  const [least, most] = extent([...past, ...forecast, ...low, ...high, ...limits]);
  const y = (value) => MARGIN + (HEIGHT - 2 * MARGIN) * (most > least ? (most - value) / (most - least) : 0.5);
  const point = (x, value) => (value == null ? [] : `${x.toFixed(1)},${y(value).toFixed(1)}`);
  const spacing = ORIGIN / Math.max(past.length - 1, LEAST_STEPS);
  const x = (at) => ORIGIN - spacing * (past.length - 1 - at);
  const steps = past.map((value, at) => ({ time: time[at], point: point(x(at), value) }));
  // Each run begins twice, so that a lone reading is a dot.
  const behind = runs(steps, series.step_seconds * SECOND).map((run) => [run[0], ...run].flatMap((one) => one.point));
  const ahead = (values) =>
    [past.at(-1), ...values].flatMap((value, step) => point(ORIGIN + ((WIDTH - ORIGIN) * step) / values.length, value));
  const line = (kind, points) => svg("polyline", { class: kind, points: points.join(" ") });
  return svg(
    "svg",
    { class: "sparkline", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" },
    low.length > 0 && line("band", [...ahead(low), ...ahead(high).reverse()]),
    limits.map((limit) => line("limit", [point(0, limit), point(WIDTH, limit)])),
    behind.map((run) => line("reading", run)),
    forecast.length > 0 && line("forecast", ahead(forecast)),
  );
}
