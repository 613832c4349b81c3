// An elastic time axis. A history may span minutes while the race in it took microseconds, so no
// one scale shows both, and a logarithmic one shows only what is near the fault. Here the order is
// exact, every moment gets room of its own, and a step grows with the logarithm of its length.
/* global element, duration, relative */
/* exported makeAxis, drawAxis, positioned */
"use strict";

const KEY_STEP_PX = 64; // the least between two key moments, which is room for a label
const STEP_PX = 12;

// `moments` are {at, key}, in nanoseconds. The axis is `width` long, or longer if it must be.
function makeAxis(moments, width) {
  const times = [...new Set(moments.map(moment => moment.at))].sort((a, b) => a - b);
  const keys = new Set([times[0], ...moments.filter(each => each.key).map(each => each.at)]);
  const weights = times.slice(1).map((at, i) => 1 + Math.log10(1 + (at - times[i]) / 1e3) / 4);
  const least = [];
  let sinceKey = 0;
  times.slice(1).forEach(at => {
    least.push(keys.has(at) ? Math.max(STEP_PX, KEY_STEP_PX - sinceKey) : STEP_PX);
    sinceKey = keys.has(at) ? 0 : sinceKey + STEP_PX;
  });
  // The steps that follow a key moment hold its label, so they get most of what is to spare.
  const shares = weights.map((weight, i) => weight * (keys.has(times[i]) ? 4 : 1));
  const sum = numbers => numbers.reduce((a, b) => a + b, 0);
  const spare = Math.max(0, width - sum(least)) / (sum(shares) || 1);
  const places = new Map([[times[0], 0]]);
  least.forEach((step, i) => places.set(times[i + 1], places.get(times[i]) + step + spare * shares[i]));
  return {
    keys: times.filter(at => keys.has(at)),
    length: places.get(times[times.length - 1]),
    x: at => places.get(at),
  };
}

function positioned(node, left, width) {
  node.style.left = `${left}px`;
  if (width !== undefined) node.style.width = `${width}px`;
  return node;
}

// Each key moment's time, and between each two how long passed.
function drawAxis(axis) {
  const ticks = axis.keys.map(at => positioned(element("span.tick", relative(at)), axis.x(at)));
  const steps = axis.keys.slice(1).map((at, i) => {
    const from = axis.keys[i];
    const step = element("span.step", element("span", duration(at - from)));
    step.classList.toggle("long", at - from >= 1e8);
    return positioned(step, axis.x(from), axis.x(at) - axis.x(from));
  });
  return element("div.track.axis", ...ticks, ...steps);
}
