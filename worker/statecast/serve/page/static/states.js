// What the page says of itself: whether it is live, and why it has nothing to show.

import { hasToken } from "./api.js";
import { $, h, show } from "./dom.js";
import { count } from "./numbers.js";
import { SECOND, moment } from "./time.js";

const FAR_BEHIND = 10_000; // messages
const NOTICE_MS = 2500;

let answered; // when the server last did
let fading;

function connected(tone, word, headline, detail) {
  $("connection").dataset.tone = tone;
  show($("connection"), word);
  show($("trouble"), headline && [h("strong", {}, headline), " Trying again… ", h("small", {}, detail)]);
}

const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}`.replace(/\.?$/, ".");

export function connection(status) {
  answered = Date.now();
  show($("firing-badge"), status.firing > 0 && [count(status.firing), h("span.unseen", {}, " firing")]);
  show($("version"), `Statecast ${status.version}`);
  if (!status.connected) connected("bad", "Cut off", "Cut off from Kafka.", sentence(status.problem));
  else if (status.state !== "ready") connected("busy", "Loading");
  else if (status.lag > FAR_BEHIND) connected("warn", "Catching up");
  else connected("good", "Live");
}

export function unreachable(error) {
  const since = answered ? ` Last updated ${moment(answered, SECOND)}.` : "";
  connected("bad", "Offline", "Cut off from the server.", `${sentence(error.message)}${since}`);
}

/** Confirms an action, for a moment. */
export function notice(text) {
  show($("done"), text);
  clearTimeout(fading);
  fading = setTimeout(() => show($("done")), NOTICE_MS);
}

function message(title, ...content) {
  $("unlock").hidden = true;
  show($("message-text"), h("h1", {}, title), content);
}

export function loading({ topic, progress }) {
  message(
    "Loading",
    h("p", {}, topic ? ["Reading the latest forecasts from ", h("code", {}, topic), "."] : "Asking the server."),
    h("progress", { value: progress || null, "aria-label": "Loading" }),
  );
}

export function empty({ topic, topic_exists, passed_over }) {
  const state = !topic_exists
    ? " does not exist yet. A worker creates it:"
    : passed_over
      ? ` holds no forecasts. ${count(passed_over)} of its messages were something else. Check output.topic, and start a worker:`
      : " is empty. Series appear here as soon as a worker forecasts them:";
  message(
    "No forecasts yet",
    h("p", {}, "The topic ", h("code", {}, topic), state),
    h("pre", {}, "statecast run --config statecast.yaml"),
  );
}

export function missing(error) {
  message(
    error.status === 404 ? "No such series" : "This cannot be shown",
    h("p", {}, sentence(error.message)),
    h("a.button", { href: "#/" }, "Go to the fleet"),
  );
}

export const blank = () => message("The server is out of reach", h("p", {}, "The page carries on when it is back."));

export function locked() {
  const asking = !$("unlock").hidden;
  connected("busy", "Locked");
  show($("firing-badge"));
  show(
    $("message-text"),
    h("h1", {}, "This server needs a token"),
    hasToken()
      ? h("p.bad", {}, "That token was refused.")
      : h("p", {}, "Enter the value of ", h("code", {}, "serve.token"), ". It is kept until you close this tab."),
  );
  $("unlock").hidden = false;
  if (!asking) $("token").focus();
}
