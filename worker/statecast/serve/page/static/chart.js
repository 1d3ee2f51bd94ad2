// Draws a series' chart, and answers the pointer and the keyboard on it.

import { $, show } from "./dom.js";
import { figureOf } from "./figure.js";
import { loadPlotly } from "./plotly.js";
import { hideReadout, showReadout } from "./readout.js";
import { resetZoom, zoomBy, zoomTo } from "./zoom.js";

const OPTIONS = { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false };

let course, range;
let drawn; // the figure on the screen, as text
let dragging = false; // a redraw would end the drag
let pointer = null; // its x on the screen, while it is over the chart
let chosen = null; // the time of the step that the readout shows

export function drawChart(newCourse, newRange) {
  [course, range] = [newCourse, newRange];
  loadPlotly().then(plot, (error) => show($("plot-note"), `${error.message}. Trying again…`));
}

function colour(name) {
  $("cursor").style.color = `var(--${name})`;
  return getComputedStyle($("cursor")).color;
}

async function plot(Plotly) {
  if (dragging || !$("chart").clientWidth) return;
  const { data, layout } = figureOf(course, range, $("chart").clientWidth, colour);
  layout.height = $("chart").clientHeight;
  const [first, figure] = [!$("plot").on, JSON.stringify([data, layout])];
  if (figure === drawn) return;
  drawn = figure;
  await Plotly.react($("plot"), data, layout, OPTIONS);
  show($("plot-note"), !steps().some(inView) && "Nothing is kept of these times. Reset the zoom to see the series.");
  if (first) $("plot").on("plotly_relayout", dragged);
  read();
}

function dragged({ "xaxis.range[0]": from, "xaxis.range[1]": to }) {
  if (from == null) return;
  drawn = null;
  const spare = Math.max(2 * course.step - (to - from), 0) / 2;
  zoomTo(from - spare, to + spare);
}

const steps = () => [...course.past, ...course.future];
const inView = ({ time }) => time >= range[0] && time <= range[1];
const nearest = (some, time) =>
  some.reduce((best, one) => (Math.abs(one.time - time) < Math.abs(best.time - time) ? one : best), some[0]);

function read() {
  const area = $("plot").querySelector(".nsewdrag")?.getBoundingClientRect();
  if (!area || dragging) return hideReadout();
  const pace = (range[1] - range[0]) / area.width;
  const time = pointer == null ? chosen : range[0] + (pointer - area.left) * pace;
  const step = time != null && nearest(steps().filter(inView), time);
  if (!step) return hideReadout();
  chosen = step.time;
  showReadout(course, step, area.left - $("chart").getBoundingClientRect().left + (chosen - range[0]) / pace);
}

function move(by) {
  const all = steps();
  const starting = chosen == null && Math.abs(by) === 1; // an arrow first shows the latest reading
  const place = all.indexOf(nearest(all, chosen ?? course.origin)) + (starting ? 0 : by);
  const step = all[Math.min(Math.max(place, 0), all.length - 1)];
  [pointer, chosen] = [null, step.time];
  if (inView(step)) return read();
  const shift = step.time - range[step.time < range[0] ? 0 : 1];
  zoomTo(range[0] + shift, range[1] + shift);
}

function leave() {
  pointer = chosen = null;
  hideReadout();
}

const KEYS = {
  ArrowLeft: () => move(-1),
  ArrowRight: () => move(1),
  PageUp: () => move(-10),
  PageDown: () => move(10),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  "+": () => zoomBy(course, 0.5, chosen),
  "=": () => zoomBy(course, 0.5, chosen),
  "-": () => zoomBy(course, 2, chosen),
  0: resetZoom,
  Escape: leave,
};

$("chart").onkeydown = (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
};
$("chart").onpointermove = $("chart").onpointerdown = (event) => {
  pointer = event.clientX;
  dragging = event.pointerType === "mouse" && event.buttons === 1;
  read();
};
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (dragging = false));
// A finger's choice stands after it is lifted, and the buttons then zoom in on it.
$("chart").onpointerleave = (event) => (event.pointerType === "touch" ? (pointer = null) : leave());
$("chart").onblur = leave;
$("chart").onclick = (event) => event.detail === 2 && resetZoom();
$("zoom-in").onmousedown = $("zoom-out").onmousedown = (event) => event.preventDefault(); // keeps the focus
$("zoom-in").onclick = KEYS["+"];
$("zoom-out").onclick = KEYS["-"];
$("zoom-reset").onclick = resetZoom;
new ResizeObserver(() => course && drawChart(course, range)).observe($("chart"));
