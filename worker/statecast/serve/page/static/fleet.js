// Every series, a page at a time.

import { $, h, show } from "./dom.js";
import { NONE, count, counted } from "./numbers.js";
import { ANOMALOUS, anomalyMeter, chip, figure, firingChip, nothing, pager, seriesName, writerFor } from "./parts.js";
import { loadPlotly } from "./plotly.js";
import { adjust, current, whole } from "./route.js";
import { sparkline } from "./sparkline.js";
import { ago, moment } from "./time.js";

const PAGE = 50;
const TYPING_MS = 150;
const SORTS = [...$("sort").options].map((option) => option.value);

let typing;
let firstRow = 0;

const sortOf = (sort) => (SORTS.includes(sort) ? sort : SORTS[0]);

export const request = ({ search, sort, offset }) => [
  "series",
  { search, sort: sortOf(sort), offset: Math.max(whole(offset, 0), 0), limit: PAGE },
];

export function render(page, { search = "", sort }, status) {
  document.title = "Fleet · Statecast";
  if (!typing && current().parameters.search === (search || undefined)) $("search").value = search;
  if (document.activeElement !== $("sort")) $("sort").value = sortOf(sort);
  show($("fleet-source"), "Forecasts from the topic ", h("code", {}, status.topic));
  show($("fleet-figures"), figures(status));
  show($("fleet-rows"), page.series.map(row));
  const none = !page.total && nothing("No series matches", h("p", {}, "Each word must be in the sensor or the field."));
  show($("fleet-foot"), none, pager(page));
  if (page.offset !== firstRow) scrollTo(0, 0);
  firstRow = page.offset;
  loadPlotly().catch(() => {}); // ahead of need. The chart tries again, and tells of a failure
}

const figures = ({ series, firing, watches, anomalous, warming }) => [
  figure("Series", count(series), "with a forecast"),
  figure(
    "Firing now",
    count(firing),
    watches ? `${counted(watches, "watch is", "watches are")} set` : "no watch is set",
    firing && "bad",
  ),
  figure("Anomalous", count(anomalous), `score of ${ANOMALOUS} or more`, anomalous && "warn"),
  figure("Warming up", count(warming), "still learning their pattern"),
];

function row(series) {
  const firing = series.watches.filter((watch) => watch.firing);
  const limits = firing.filter((watch) => watch.crosses_at).map((watch) => watch.limit);
  const silent = firing.some((watch) => watch.kind === "silent");
  return h(
    "tr",
    { "data-key": JSON.stringify([series.sensor, series.field]) },
    h("th", { scope: "row" }, seriesName(series)),
    h("td.course", {}, sparkline(series, limits)),
    h("td.number.latest", {}, writerFor(series)(series.reading)),
    h(
      `td.number.age.${silent ? "bad" : "quiet"}`,
      { title: moment(Date.parse(series.heard)) },
      ago(series.age_seconds),
    ),
    h("td.score", {}, anomalyMeter(series.anomaly)),
    h("td.state", {}, h("div.chips", {}, state(series, firing))),
  );
}

function state({ warm, held, watches }, firing) {
  const chips = [...firing.map(firingChip), !warm && chip("busy", "warming up"), held && chip("plain", "held")];
  if (chips.some(Boolean)) return chips;
  return h("span.quiet.wide", { title: watches.map(({ watch }) => watch).join(", ") }, watches.length ? "Clear" : NONE);
}

$("search").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    typing = null;
    adjust({ search: $("search").value || null, offset: null });
  }, TYPING_MS);
};
$("sort").onchange = () => adjust({ sort: $("sort").value, offset: null });

// The arrows walk from the search box through the rows.
$("fleet").onkeydown = (event) => {
  const stops = [$("search"), ...$("fleet-rows").querySelectorAll("a")];
  const [place, way] = [stops.indexOf(event.target), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (place < 0 || !way) return;
  event.preventDefault();
  stops[place + way]?.focus();
};

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input") || $("fleet").hidden) return;
  event.preventDefault();
  $("search").select();
});
