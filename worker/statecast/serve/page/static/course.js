// A series' past and its latest forecast as one list of steps, from which the chart, its readout and the table draw.

import { percent } from "./numbers.js";
import { ANOMALOUS, hasLimit, writerFor } from "./parts.js";
import { SECOND } from "./time.js";

export function courseOf({ series, latest, time, reading, anomaly, held, earlier }) {
  const step = latest.step_seconds * SECOND;
  const levels = Object.keys(latest.quantiles ?? {}).sort((one, other) => one - other);
  const [low, high] = levels.length > 1 ? [levels[0], levels.at(-1)].map((level) => latest.quantiles[level]) : [];
  const threshold = Math.min(
    ANOMALOUS,
    ...series.watches.filter(({ kind }) => kind === "anomaly").map(({ limit }) => limit),
  );
  const past = time.map((_, at) => ({
    time: time[at],
    reading: reading[at],
    held: held[at],
    anomaly: anomaly[at],
    anomalous: anomaly[at] != null && anomaly[at] >= threshold,
    forecast: earlier.forecast[at],
    low: earlier.low?.[at],
    high: earlier.high?.[at],
  }));
  const inputs = Object.entries(latest.inputs ?? {});
  const future = latest.forecast.map((forecast, at) => ({
    time: Date.parse(latest.start) + at * step,
    ahead: at + 1,
    forecast,
    low: low?.[at],
    high: high?.[at],
    bare: inputs.reduce((rest, [, input]) => rest - input.effect[at], forecast), // without the inputs
    effects: inputs.map(([name, input]) => [name, input.effect[at], at < input.known]),
  }));
  return {
    step,
    past,
    future,
    origin: Date.parse(latest.origin),
    ahead: earlier.ahead,
    band: low && `${percent(levels.at(-1) - levels[0])} band`,
    limits: series.watches.filter(hasLimit),
    crossings: series.watches
      .filter(({ firing, crossed, crosses_at }) => firing && crosses_at && !crossed)
      .map(({ crosses_at, limit }) => ({ time: Date.parse(crosses_at), limit })),
    hasInputs: inputs.length > 0,
    write: writerFor(series),
  };
}
