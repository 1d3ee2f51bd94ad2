// Shows the view that the address names, and asks the server again every few seconds.

import { Refusal, get, useToken } from "./api.js";
import { $ } from "./dom.js";
import * as fleet from "./fleet.js";
import { offerThemes, offerZones } from "./preferences.js";
import { current } from "./route.js";
import * as series from "./series.js";
import * as states from "./states.js";
import * as watches from "./watches.js";

const PAUSE_MS = 2000;
// Each has `request(parameters)`, which names what it needs of the API, and `render(answer, parameters, status)`.
const VIEWS = { fleet, series, watches };

let turn = 0; // an answer to an earlier turn is dropped
let timer;
let shown = {}; // the view on the screen, and what it was drawn from
const places = {}; // where the reader left each view

function wanted() {
  const { view, parameters } = current();
  const name = Object.hasOwn(VIEWS, view) ? view : "fleet";
  return { name, parameters, request: VIEWS[name].request(parameters) };
}

function reveal(name) {
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== name;
  for (const [id, here] of [
    ["to-fleet", name === "fleet"],
    ["to-watches", name === "watches"],
  ]) {
    $(id).setAttribute("aria-current", here ? "page" : "false");
  }
}

function draw(view) {
  const moving = shown.name && shown.name !== view.name;
  if (moving) places[shown.name] = { request: shown.request, y: scrollY, focused: document.activeElement };
  shown = view;
  reveal(view.name);
  VIEWS[view.name].render(view.answer, view.parameters, view.status);
  if (moving) arrive(view);
}

/** At the top, or back where the reader left this very view. */
function arrive(view) {
  const { y = 0, focused = null } = isSame(view, places[view.name] ?? {}) ? places[view.name] : {};
  ($(view.name).contains(focused) ? focused : $(view.name).querySelector("h1")).focus({ preventScroll: true });
  scrollTo(0, y);
}

function say(state, ...details) {
  shown = {};
  document.title = "Statecast";
  reveal("message");
  state(...details);
}

async function refresh() {
  clearTimeout(timer);
  const [own, view] = [++turn, wanted()];
  try {
    const status = await get("status");
    if (own !== turn) return;
    states.connection(status);
    if (status.state !== "ready") say(states.loading, status);
    else if (!status.series && view.name !== "watches") say(states.empty, status);
    else {
      const answer = await get(...view.request);
      if (own === turn) draw({ ...view, answer, status });
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (own === turn) refused(error, view);
  } finally {
    if (own === turn) document.body.ariaBusy = null;
    if (own === turn && !document.hidden) timer = setTimeout(refresh, PAUSE_MS);
  }
}

function refused(error, view) {
  if (error.status === 401) say(states.locked);
  else if (error.status >= 400 && error.status < 500) say(states.missing, error);
  else {
    states.unreachable(error);
    if (!isSame(view, shown)) say(states.blank);
  }
}

const isSame = (one, other) => JSON.stringify(one.request) === JSON.stringify(other.request);
const redraw = () => shown.name && draw(shown);

addEventListener("hashchange", () => {
  const view = wanted();
  if (isSame(view, shown))
    draw({ ...shown, ...view }); // a zoom waits for no answer
  else document.body.ariaBusy = true;
  refresh();
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  useToken($("token").value.trim());
  $("unlock").reset();
  refresh();
};

history.scrollRestoration = "manual";
offerZones(redraw);
offerThemes(redraw);
states.loading({});
refresh();
