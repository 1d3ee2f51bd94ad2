// The watches that fire now, and all that are set.

import { $, h, show } from "./dom.js";
import { NONE, count, counted, exact, percent, scaledTo } from "./numbers.js";
import { chip, condition, hasLimit, headline, name, nothing, pager, seriesName } from "./parts.js";
import { whole } from "./route.js";
import { duration, moment } from "./time.js";

const PAGE = 50;
const EXAMPLE = `watches:
  - name: overflow
    sensors: "tank-*"
    above: 90
    within: 6h`;

export const request = ({ offset }) => ["watches", { offset: Math.max(whole(offset, 0), 0), limit: PAGE }];

export function render(page) {
  document.title = "Watches · Statecast";
  const { watches } = page;
  const active = watches.filter((watch) => watch.firing).length;
  const summary = active
    ? `${count(page.total)} firing, from ${count(active)} of ${counted(watches.length, "watch", "watches")}`
    : "None is firing";
  show($("watches-summary"), watches.length > 0 && summary);
  const advice = h(
    "p",
    {},
    "A watch tells you before a limit is crossed, or when a sensor falls silent. Add some to the config:",
  );
  show(
    $("watches-lists"),
    watches.length
      ? [
          h("section.card", {}, h("h2", {}, "Firing now"), firing(page)),
          h("section.card", {}, h("h2", {}, "All watches"), rules(watches)),
        ]
      : h("section.card", {}, nothing("No watch is set", advice, h("pre", {}, EXAMPLE))),
  );
}

const table = (kind, titles, rows) =>
  h(
    `table.${kind}`,
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        titles.map((title) => h("th", {}, title)),
      ),
    ),
    h("tbody", {}, rows),
  );

function firing(page) {
  if (!page.total) return nothing("All clear", h("p", {}, "No watch is firing."));
  return [table("firing", ["Series", "Watch", "Time left", "Firing since"], page.firing.map(firingRow)), pager(page)];
}

function firingRow(watch) {
  const detail =
    watch.seconds_to_limit == null ? "no longer crossing" : `reaching ${scaledTo([watch.value])(watch.value)}`;
  return h(
    "tr",
    { "data-key": JSON.stringify([watch.watch, watch.sensor, watch.field]) },
    h("th", { scope: "row" }, seriesName(watch)),
    h("td", {}, h("div.chips", {}, chip("bad", name(watch.watch)), " ", h("span.quiet", {}, condition(watch)))),
    h("td.left", {}, h("strong", {}, headline(watch)), " ", hasLimit(watch) && h("span.quiet", {}, detail)),
    h("td.quiet.since", {}, watch.since ? moment(Date.parse(watch.since)) : NONE),
  );
}

const rules = (watches) => table("rules", ["Watch", "Fires when", "Covers", "State"], watches.map(ruleRow));

function rule(watch) {
  if (watch.kind === "silent") return `No reading comes for ${duration(watch.limit)}`;
  if (watch.kind === "anomaly") return `The anomaly score is over ${exact(watch.limit)}`;
  const subject = [null, 0.5].includes(watch.quantile) ? "The forecast" : `The ${percent(watch.quantile)} quantile`;
  return `${subject} is ${condition(watch)}${watch.within_seconds ? ` within ${duration(watch.within_seconds)}` : ""}`;
}

function ruleRow(watch) {
  const patterns = [watch.sensors, watch.fields].map((some) => some.join(", ")).filter((text) => text !== "*");
  const state = watch.firing
    ? chip("bad", `${count(watch.firing)} firing`)
    : chip(watch.series ? "good" : "warn", watch.series ? "Clear" : "Matches nothing");
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, name(watch.name, "sensor")),
    h("td", {}, rule(watch)),
    h(
      "td",
      {},
      h(
        "div.chips",
        {},
        counted(watch.series, "series", "series"),
        patterns.map((text) => h("code", {}, name(text))),
      ),
    ),
    h("td", {}, state),
  );
}
