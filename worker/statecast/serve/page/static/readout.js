// The values at one step of the chart, under the pointer or the arrow keys.

import { $, h, show } from "./dom.js";
import { score } from "./numbers.js";
import { name } from "./parts.js";
import { SECOND, duration, moment } from "./time.js";

const GAP_PIXELS = 14;

/** `x` counts pixels from the chart's left edge. */
export function showReadout(course, step, x) {
  const { write } = course;
  const row = (key, label, value) => h("div", {}, h("dt", {}, h(`i.key.${key}`), label), h("dd", {}, value));
  const lead = duration(((step.ahead ?? course.ahead) * course.step) / SECOND);
  show(
    $("readout"),
    h("strong", {}, moment(step.time, course.step)),
    h(
      "dl",
      {},
      step.reading != null && row(step.held ? "held" : "reading", step.held ? "Held" : "Reading", write(step.reading)),
      step.forecast != null &&
        row(
          step.ahead ? "forecast" : "earlier",
          `Forecast ${lead} ${step.ahead ? "ahead" : "earlier"}`,
          write(step.forecast),
        ),
      step.low != null &&
        row(step.ahead ? "band" : "band.earlier", course.band ?? "Band", `${write(step.low)} to ${write(step.high)}`),
      step.anomaly != null && row(step.anomalous ? "anomalous" : "none", "Anomaly score", score(step.anomaly)),
      step.effects?.map(([input, effect, known]) =>
        row("none", name(input), known ? write(effect, "exceptZero") : "missing"),
      ),
    ),
  );
  const [room, width] = [$("chart").clientWidth, $("readout").offsetWidth];
  const left = x > room / 2 ? x - width - GAP_PIXELS : x + GAP_PIXELS;
  $("readout").style.left = `${Math.max(Math.min(left, room - width), 0)}px`;
  $("cursor").style.left = `${x}px`;
  $("cursor").hidden = false;
}

export function hideReadout() {
  show($("readout"));
  $("cursor").hidden = true;
}
