// A course as plotly.js's traces and layout. The x axis is plain milliseconds, so a change of the clocks folds nothing.

import { exact, extent } from "./numbers.js";
import { runs } from "./runs.js";
import { ticks } from "./time.js";

const TICK_PIXELS = 105;
const LABEL_LENGTH = 24;
const NEAR = 1.5; // of the data's range: a limit further off would flatten it, and is only named at the edge

/** `colour` gives a colour of the style sheet by its name. */
export function figureOf(course, [from, to], width, colour) {
  const [past, future] = [course.past, course.future].map((steps) => within(steps, from, to));
  const last = course.past.at(-1);
  const joint =
    last?.reading == null ? [] : [{ time: last.time, forecast: last.reading, low: last.reading, high: last.reading }];
  const ahead = [...joint, ...course.future];
  const line = (name, width, more) => ({ mode: "lines", line: { color: colour(name), width, ...more } });
  const dots = (marker) => ({ mode: "markers", marker, cliponaxis: false });
  const trace = (name, steps, key, style) => ({
    name,
    x: steps.map((one) => one?.time ?? null),
    y: steps.map((one) => one?.[key] ?? null),
    ...style,
  });
  const band = (name, steps, tint) => ({
    name,
    ...outline(steps, course.step),
    mode: "none",
    fill: "toself",
    fillcolor: colour(tint),
  });
  const joined = (steps, wanted) => runs(steps, course.step, wanted).flatMap((run) => [...run, null]);
  const foreseen = past.filter((one) => one.forecast != null); // a skipped step leaves a later one out
  const seen = (steps) => steps.filter(({ time }) => time >= from && time <= to);
  const read = (one) => one.reading != null;
  const lone = runs(past, course.step, read)
    .filter((run) => run.length === 1)
    .flat();
  const data = [
    band("earlier band", foreseen, "earlier-band"),
    course.band ? band("band", ahead, "band") : null,
    trace("earlier", joined(foreseen), "forecast", line("earlier", 1.25)),
    trace(
      "held",
      joined(past, (one, at) => one.held || past[at + 1]?.held),
      "reading",
      line("ink", 1.75, { dash: "3px,3px" }),
    ),
    trace(
      "reading",
      joined(past, (one, at) => read(one) && !(one.held && past[at + 1]?.held !== false)),
      "reading",
      line("ink", 1.75),
    ),
    trace("lone", seen(lone), "reading", dots({ size: 4, color: colour("ink") })),
    course.hasInputs && trace("bare", course.future, "bare", line("accent", 1.25, { dash: "2px,3px" })),
    trace("forecast", ahead, "forecast", line("accent", 2.25)),
    trace(
      "latest",
      seen(joint),
      "forecast",
      dots({ size: 8, color: colour("ink"), line: { color: colour("card"), width: 2 } }),
    ),
    trace(
      "anomalies",
      seen(past).filter((one) => one.anomalous),
      "reading",
      dots({ size: 10, color: colour("mark"), line: { color: colour("card"), width: 2 } }),
    ),
    trace(
      "crossings",
      seen(course.crossings),
      "limit",
      dots({ size: 9, color: colour("card"), line: { color: colour("bad"), width: 2 } }),
    ),
  ].filter(Boolean);

  const range = valueRange([...past, ...future], course.limits);
  const axis = { zeroline: false, gridcolor: colour("grid"), automargin: true, ticklabelstandoff: 8 };
  const layout = {
    width,
    margin: { l: 12, r: 16, t: 16, b: 48 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { family: "inherit", size: 12, color: colour("quiet") },
    showlegend: false,
    hovermode: false,
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page, or reads values
    xaxis: {
      ...axis,
      type: "linear",
      range: [from, to],
      tickangle: 0,
      automargin: false,
      showgrid: false,
      ...ticks(from, to, Math.max(width / TICK_PIXELS, 4)),
    },
    yaxis: {
      ...axis,
      type: "linear",
      range,
      fixedrange: true,
      nticks: 7,
      separatethousands: true,
      exponentformat: "e",
      minexponent: 6,
    },
    shapes: [
      {
        type: "rect",
        layer: "below",
        x0: course.origin,
        x1: Math.max(to, course.origin),
        yref: "paper",
        y0: 0,
        y1: 1,
        fillcolor: colour("future"),
        line: { width: 0 },
      },
      ...course.limits.map(({ limit }) => ({
        type: "line",
        xref: "paper",
        x0: 0,
        x1: 1,
        y0: limit,
        y1: limit,
        ...line("bad", 1.25, { dash: "5px,4px" }),
      })),
    ],
    annotations: limitLabels(course.limits, range, colour),
  };
  return { data, layout };
}

/** The steps in view, and one on each side, so that lines run to the edges. */
const within = (steps, from, to) =>
  steps.filter((one, at) => (steps[at + 1] ?? one).time >= from && (steps[at - 1] ?? one).time <= to);

function outline(steps, step) {
  const corners = runs(steps, step, (one) => one.low != null && one.high != null).flatMap((run) => [
    ...run.map((one) => [one.time, one.low]),
    ...run.map((one) => [one.time, one.high]).reverse(),
    [null, null],
  ]);
  return { x: corners.map(([x]) => x), y: corners.map(([, y]) => y) };
}

function valueRange(steps, limits) {
  let [low, high] = extent(steps.flatMap((one) => [one.reading, one.forecast, one.bare, one.low, one.high]));
  if (low > high) return [0, 1];
  const reach = NEAR * (high - low);
  const near = limits.filter(({ limit, firing }) => firing || (limit >= low - reach && limit <= high + reach));
  [low, high] = extent([low, high, ...near.map(({ limit }) => limit)]);
  const margin = 0.08 * (high - low || Math.abs(high) || 1);
  return [low - margin, high + margin];
}

/** One label for each height, so that limits which meet at an edge do not hide each other. */
function limitLabels(limits, [low, high], colour) {
  const heights = new Map();
  for (const { watch, kind, limit } of limits) {
    const y = Math.min(Math.max(limit, low), high);
    const short = [...watch].length > LABEL_LENGTH ? `${[...watch].slice(0, LABEL_LENGTH).join("")}…` : watch;
    const arrow = limit > high ? "↑ " : limit < low ? "↓ " : "";
    heights.set(y, [...(heights.get(y) ?? []), `${arrow}${literal(short)} · ${kind} ${exact(limit)}`]);
  }
  return [...heights].map(([y, texts]) => ({
    text: texts.join("<br>"),
    xref: "paper",
    x: 0,
    xanchor: "left",
    y,
    yanchor: y === high ? "top" : "bottom",
    align: "left",
    showarrow: false,
    font: { color: colour("bad") },
  }));
}

/** plotly.js reads tags and entities in a label. */
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
