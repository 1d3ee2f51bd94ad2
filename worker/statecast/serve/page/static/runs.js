// Where a line through steps in time is broken.

const GAP_STEPS = 3.5; // a line is not drawn over a longer silence

/** The wanted steps, split at each gap. */
export function runs(steps, step, wanted = () => true) {
  const found = [];
  steps.forEach((one, at) => {
    if (!wanted(one, at)) return;
    const before = steps[at - 1];
    const pace = Math.max(step, Math.min(before?.time - steps[at - 2]?.time, steps[at + 1]?.time - one.time) || 0); // it may have changed
    if (before && found.at(-1)?.at(-1) === before && one.time - before.time <= GAP_STEPS * pace) found.at(-1).push(one);
    else found.push([one]);
  });
  return found;
}
