// What stands below a series' chart: its inputs, its watches, and its forecast as a table.

import { h, svg } from "./dom.js";
import { NONE, count, extent } from "./numbers.js";
import { chip, condition, headline, name } from "./parts.js";
import { SECOND, duration, moment } from "./time.js";

const panel = (key, title, subtitle, rows) =>
  rows.length > 0 &&
  h(
    `section.card.${key}`,
    { "data-key": key },
    h("h2", {}, title, " ", h("span.quiet", {}, subtitle)),
    h("ul.rows", {}, rows),
  );

export function inputsPanel({ latest, inputs }, { write, step, future }) {
  const [low, high] = extent([0, ...inputs.flatMap((input) => latest.inputs[input.name].effect)]);
  const span = (steps) => duration((steps * step) / SECOND);
  const row = ({ name: input, mean_effect: mean, largest_effect: largest, known_steps: known }) =>
    h(
      "li",
      {},
      h(
        "div",
        {},
        name(input, "sensor"),
        known >= future.length
          ? h("span.quiet", {}, "known throughout")
          : chip("warn", known ? `runs out after ${span(known)}` : "missing"),
      ),
      effectBars(latest.inputs[input].effect, known, low, high),
      h(
        "div.number",
        {},
        largest ? ["up to ", h("strong", {}, write(largest, "exceptZero")), " "] : h("strong", {}, NONE),
        h("span.quiet", {}, largest ? `${write(mean)} on average` : "no effect now"),
      ),
    );
  return panel("inputs", "Inputs", `what each adds to the next ${span(future.length)}`, inputs.map(row));
}

/** A bar for each step ahead, on a scale that all inputs share. Steps for which the input is missing are shaded. */
function effectBars(effects, known, low, high) {
  const y = (value) => (high > low ? 2 + (36 * (high - value)) / (high - low) : 20);
  return svg(
    "svg",
    { class: "effects", viewBox: `0 0 ${effects.length} 40`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("rect", { x: known, width: Math.max(effects.length - known, 0), height: 40 }),
    svg("path", { d: effects.map((effect, at) => `M${at + 0.15},${y(0)}V${y(effect)}h0.7V${y(0)}z`).join("") }),
    svg("line", { x2: effects.length, y1: y(0), y2: y(0) }),
  );
}

export function watchesPanel({ watches }) {
  const row = (watch) =>
    h(
      "li",
      {},
      h("div", {}, name(watch.watch, "sensor"), " ", h("span.quiet", {}, condition(watch))),
      watch.firing ? chip("bad", headline(watch)) : chip("good", "Clear"),
    );
  return panel("watching", "Watches", `${count(watches.length)} on this series`, watches.map(row));
}

export function stepsTable({ future, band, step, write }) {
  const cell = (value) => h("td.number", {}, value);
  const titles = ["Forecast", band && `${band}, low`, band && "High"].filter(Boolean);
  const row = ({ time, forecast, low, high }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, moment(time, step)),
      cell(write(forecast)),
      band && [cell(write(low)), cell(write(high))],
    );
  return h(
    "table",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        h("th", {}, "Time"),
        titles.map((title) => h("th.number", {}, title)),
      ),
    ),
    h("tbody", {}, future.map(row)),
  );
}
