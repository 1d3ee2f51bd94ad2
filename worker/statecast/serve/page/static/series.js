// One series: its figures, its chart, and how its earlier forecasts fared.

import { get } from "./api.js";
import { drawChart } from "./chart.js";
import { courseOf } from "./course.js";
import { $, h, show } from "./dom.js";
import { NONE, counted, percent, scaledTo, score } from "./numbers.js";
import { inputsPanel, stepsTable, watchesPanel } from "./panels.js";
import { chip, figure, firingChip, name } from "./parts.js";
import { adjust, current, seriesLink, whole } from "./route.js";
import { notice } from "./states.js";
import { SECOND, ago, duration, moment } from "./time.js";
import { isZoomed, timeRange } from "./zoom.js";

let course;

export const request = ({ sensor = "", field = "value", ahead }) => [
  "history",
  { sensor, field, ahead: whole(ahead, 1) },
];

export function render(history, parameters, status) {
  const { series, sensor, field, fields } = history;
  course = courseOf(history);
  document.title = `${sensor} ${field} · Statecast`;
  show($("series-name"), name(sensor, "sensor"), " ", name(field, "field"));
  show(
    $("series-state"),
    series.watches.filter((watch) => watch.firing).map(firingChip),
    course.future.at(-1).time < Date.parse(status.now) &&
      remark("warn", "out of date", "Every step of the latest forecast lies in the past"),
    !series.warm && remark("busy", "warming up", "It has had few readings, so its forecasts are rough"),
    series.held && remark("plain", "held", "The sensor reports on change, and its last value stands"),
    history.inputs.some((input) => input.known_steps < course.future.length) && chip("warn", "input missing"),
  );
  const tab = (other) =>
    h("a", { href: seriesLink({ sensor, field: other }), "aria-current": other === field && "page" }, name(other));
  show($("series-fields"), fields.length > 1 && fields.map(tab));
  show($("series-figures"), figures(history));
  show($("legend"), legend());
  if (document.activeElement !== $("ahead")) {
    show(
      $("ahead"),
      course.future.map(({ ahead }) => h("option", { value: ahead }, lead(ahead))),
    );
    $("ahead").value = course.ahead;
  }
  $("zoom-reset").setAttribute("aria-disabled", !isZoomed(parameters));
  drawChart(course, timeRange(course, parameters));
  show($("series-panels"), inputsPanel(history, course), watchesPanel(series));
  $("steps").ontoggle();
}

const remark = (tone, text, title) => h("span.chip", { "data-tone": tone, title }, text);
const lead = (steps) => duration((steps * course.step) / SECOND);

function figures({ series, earlier }) {
  const { write, past, band } = course;
  const [next] = course.future;
  const { mae, last_value_mae: naive, coverage, expected_coverage: expected } = earlier;
  const gain = 1 - mae / naive;
  const skill = naive
    ? `${percent(Math.abs(gain))} ${gain < 0 ? "worse" : "better"} than the last value`
    : "mean absolute error";
  const anomalies = past.filter((one) => one.anomalous).length;
  const waiting = "nothing to compare yet";
  return [
    figure(
      series.held ? "Held value" : "Latest reading",
      write(series.reading),
      series.held
        ? `last reported ${ago(series.age_seconds)}`
        : `${moment(course.origin, course.step)} · ${ago(series.age_seconds)}`,
    ),
    figure(
      `Forecast, ${lead(1)} ahead`,
      write(next.forecast),
      band ? `${band}: ${write(next.low)} to ${write(next.high)}` : "this model gives no band",
      "accent",
    ),
    figure(
      "Anomaly score",
      score(series.anomaly),
      series.anomaly == null
        ? series.warm
          ? "none for this step"
          : "none while it warms up"
        : `${counted(anomalies, "anomaly", "anomalies")} in ${counted(past.length, "step")}`,
      past.at(-1)?.anomalous && "warn",
    ),
    figure(`Error, ${lead(earlier.ahead)} ahead`, scaledTo([mae])(mae), mae == null ? waiting : skill),
    band &&
      figure(
        "Within the band",
        coverage == null ? NONE : percent(coverage),
        coverage == null ? waiting : `of ${counted(earlier.count, "reading")}, aiming at ${percent(expected)}`,
      ),
  ];
}

function legend() {
  const { past, band, hasInputs, crossings } = course;
  const entries = [
    ["reading", "Reading", true],
    ["held", "Held", past.some((one) => one.held)],
    ["forecast", "Forecast", true],
    ["band", band, band],
    ["bare", "Without inputs", hasInputs],
    ["anomalous", "Anomaly", past.some((one) => one.anomalous)],
    ["crossing", "Expected crossing", crossings.length > 0],
  ];
  return entries.map(([key, label, wanted]) => wanted && h("li", {}, h(`i.key.${key}`), label));
}

$("ahead").onchange = () => adjust({ ahead: $("ahead").value });
$("steps").ontoggle = () => show($("steps-table"), $("steps").open && stepsTable(course));

$("share").onclick = async () => {
  try {
    await navigator.clipboard.writeText(location.href);
    notice("Link copied");
  } catch {
    prompt("The link to this view:", location.href); // only HTTPS and localhost have a clipboard
  }
};

$("download").onclick = async () => {
  const [, parameters] = request(current().parameters);
  try {
    const href = URL.createObjectURL(await get("history.csv", parameters, "blob"));
    const stem = [parameters.sensor, parameters.field].map((part) => [...part].slice(0, 30).join("")).join("-");
    h("a", { href, download: `${stem}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60 * SECOND);
  } catch (error) {
    notice(`The download failed. ${error.message}`);
  }
};
