// Which times the chart shows. With `from` and `to` in the address they stand still.
// Otherwise the chart follows the series, and shows its last `steps`.

import { adjust, current, whole } from "./route.js";

const LEAST_STEPS = 4;

const stepsHeld = ({ past, origin, step }) =>
  Math.max(Math.ceil((origin - (past[0]?.time ?? origin)) / step), LEAST_STEPS);

function fixed({ from, to }) {
  const range = [whole(from), whole(to)];
  return range[0] < range[1] ? range : null;
}

function stepsShown(course, { steps }) {
  const usual = (innerWidth < 600 ? 2 : 4) * Math.max(course.future.length, 24);
  return Math.min(Math.max(whole(steps, usual), LEAST_STEPS), stepsHeld(course));
}

export function timeRange(course, parameters) {
  const steps = stepsShown(course, parameters);
  const ahead = parameters.steps ? Math.min(course.future.length, steps) : course.future.length;
  return fixed(parameters) ?? [course.origin - steps * course.step, course.origin + ahead * course.step];
}

export const isZoomed = ({ from, steps }) => Boolean(from || steps);

export const zoomTo = (from, to) => adjust({ from: Math.floor(from), to: Math.ceil(to), steps: null });

export const resetZoom = () => adjust({ from: null, to: null, steps: null });

/** A factor of 2 shows twice as much. With a `centre`, the chart stops following the series. */
export function zoomBy(course, factor, centre) {
  const { parameters } = current();
  if (!fixed(parameters) && centre == null) {
    const steps = Math.round(stepsShown(course, parameters) * factor);
    return adjust({ steps: stepsShown(course, { steps }) });
  }
  const [from, to] = timeRange(course, parameters);
  const [first, last] = timeRange(course, { steps: stepsHeld(course) });
  const half = Math.max((to - from) * factor, LEAST_STEPS * course.step) / 2;
  if (2 * half >= last - first) return adjust({ from: null, to: null, steps: stepsHeld(course) });
  const middle = Math.min(Math.max(centre ?? (from + to) / 2, first + half), last - half);
  zoomTo(middle - half, middle + half);
}
