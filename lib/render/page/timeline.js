// One lane for each thread, with its calls as bars.
/* global element, objects, text, duration, relative, nanosecondsBetween, placeOf, shortName,
   ownFrame, hasFlag, makeAxis, drawAxis, positioned */
/* exported collectMarks, drawTimeline */
"use strict";

const NAME_PX = 104; // as --lane-name in page.css
const MARGIN_PX = 36; // as --lane-margin
const ROW_PX = 54;
const CHARACTER_PX = 7.3;
const CALL_PX = 9; // a call that returned: its length was not recorded
const LABEL_CHARACTERS = 40;
const OPEN_CALL_THREADS = 8;
const FEW_EVENTS = 8; // all of which get a label
const LATEST_EVENTS = 6;

// What the verdict is about, or else what happened last, and the calls that were open.
function collectEvents({ report, blamed }) {
  const histories = objects(report.suspects).slice(0, blamed).map(each => objects(each.events));
  const latest = [report.latest_destroys, report.latest_events].map(objects);
  const busy = objects(report.threads).map(each => objects(each.open_calls)).filter(c => c.length);
  const story = [].concat(...(blamed ? histories : latest.map(each => each.slice(-LATEST_EVENTS))));
  const phases = objects(report.phases).slice(-LATEST_EVENTS)
    .filter(phase => story.some(event => nanosecondsBetween(event.time, phase.time) >= 0));
  const context = [].concat(...busy.slice(0, OPEN_CALL_THREADS), phases);
  // One call may be an event for each of several objects, and in several lists.
  const distinct = new Map();
  [...story, ...context.map(event => ({ ...event, aside: blamed > 0 }))].forEach(event => {
    const identity = JSON.stringify([event.time, event.tid, event.symbol]);
    if (!distinct.has(identity) || event.cause) distinct.set(identity, event);
  });
  return [...distinct.values()];
}

function styleOf(event, blamed) {
  if (event.cause) return "cause";
  if (event.aside) return "aside";
  if (hasFlag(event, "stale") || hasFlag(event, "failed")) return "stale";
  if (event.event === "create") return "create";
  return blamed && event.event === "destroy" ? "destroy" : "call";
}

// A mark is an event with its place in time: {event, style, from, to, open, key}.
function collectMarks(entry) {
  const { report } = entry;
  const marks = collectEvents(entry).map(event => {
    const at = nanosecondsBetween(report.time, event.time);
    const first = nanosecondsBetween(report.time, event.first_time);
    const open = hasFlag(event, "open");
    const style = styleOf(event, entry.blamed);
    const key = open || style === "cause" || style === "create";
    return { event, style, open, key, from: first < at ? first : at, to: open ? Math.max(at, 0) : at };
  }).filter(mark => !Number.isNaN(mark.to)).sort((a, b) => a.from - b.from);
  // Of the calls that matter and are alike, the last gets the label.
  const notable = marks.filter(mark => mark.style !== "call" || mark.event.label);
  const lastOfEach = new Map(notable.map(mark => [`${mark.style} ${text(mark.event.symbol)}`, mark]));
  (marks.length <= FEW_EVENTS ? marks : lastOfEach).forEach(mark => { mark.key = true; });
  if (report.outcome !== "snapshot" && report.outcome !== "violation") {
    const event = { event: "fault", symbol: report.signal, tid: report.tid, stack: report.backtrace };
    marks.push({ event, style: "fault", from: 0, to: 0, key: true });
  }
  return marks;
}

function labelOf({ event, style, open }) {
  const frame = ownFrame(event.stack);
  const loud = style === "cause" || style === "fault";
  const kind = loud ? text(event.event).toUpperCase() : text(event.event);
  const times = event.count > 1 ? ` ×${event.count.toLocaleString("en")}` : "";
  const caller = frame ? [text(frame.function), frame.file || !frame.function ? placeOf(frame) : ""] : [];
  return {
    kind,
    call: shortName(text(event.symbol), LABEL_CHARACTERS) + times,
    caller: shortName(caller.join(" ").trim(), LABEL_CHARACTERS),
    state: open ? "did not return" : "",
  };
}

function labelWidth(mark) {
  const label = labelOf(mark);
  const characters = Math.max(label.kind.length + 1 + label.call.length, label.caller.length);
  return mark.key ? 12 + CHARACTER_PX * characters : 0;
}

// A label stays left of the fault, so that the call which crashed can run right into it.
function labelLeft(mark, axis) {
  const left = axis.x(mark.from);
  return mark.from < 0 ? Math.max(0, Math.min(left, axis.x(0) - labelWidth(mark))) : left;
}

function drawMark(mark, axis, live) {
  const label = labelOf(mark);
  const width = Math.max(CALL_PX, axis.x(mark.to) - axis.x(mark.from));
  const state = live && mark.open ? `running for ${duration(-mark.from)}` : label.state;
  const bar = element("span.bar", width > CHARACTER_PX * state.length + 16 && state);
  const words = positioned(element("span.label",
    element("span", element("b", label.kind), " ", label.call), element("small", label.caller)),
  labelLeft(mark, axis) - axis.x(mark.from));
  const button = element(`button.mark.${mark.style}`, bar, mark.key && words);
  button.type = "button";
  button.classList.toggle("open", Boolean(mark.open));
  button.classList.toggle("run", !mark.open && mark.to > mark.from);
  button.title = [label.kind, label.call, `on thread ${text(mark.event.tid, "?")}`,
    `at ${relative(mark.from)}`, label.caller, state].filter(Boolean).join(" ");
  button.setAttribute("aria-label", button.title);
  mark.button = button;
  return positioned(button, axis.x(mark.from), width);
}

// Bars and labels are packed apart, so that short calls can pass under an earlier label.
function drawLane(marks, name, axis, live) {
  const track = element("div.track");
  const rows = [];
  marks.forEach(mark => {
    const left = axis.x(mark.from);
    const label = labelLeft(mark, axis);
    const fits = row => row.bar <= left + 0.5 && (!mark.key || row.label <= label + 0.5);
    const row = rows.find(fits) || rows[rows.push({ label: -Infinity }) - 1];
    row.bar = Math.max(axis.x(mark.to), left + CALL_PX);
    if (mark.key) row.label = label + labelWidth(mark);
    track.append(drawMark(mark, axis, live));
    mark.button.style.top = `${rows.indexOf(row) * ROW_PX + 40}px`;
  });
  track.style.height = `${rows.length * ROW_PX + 10}px`;
  const title = element("div.name", element("b", text(marks[0].event.tid, "?")), element("small", name));
  return element("div.lane", title, track);
}

// Whatever another lane shows inside this band came after the object was gone.
function drawAftermath(marks, axis) {
  const cause = marks.find(mark => mark.style === "cause");
  const fault = marks.find(mark => mark.style === "fault");
  const end = axis.x(Math.max(...marks.map(mark => mark.to)));
  const layer = element("div.overlay");
  if (cause) {
    const what = cause.event.event === "transfer" ? "handed over" : "destroyed";
    const band = element("div.aftermath", element("span", fault && cause.from < 0
      ? `${what} ${duration(-cause.from)} before the fault` : what));
    layer.append(positioned(band, axis.x(cause.from), end - axis.x(cause.from)));
  }
  if (fault) layer.append(positioned(element("div.instant"), axis.x(0)));
  return layer;
}

function moveFocus(event, marks) {
  const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  const next = step && marks[marks.findIndex(mark => mark.button === event.target) + step];
  if (!next) return;
  event.preventDefault();
  next.button.focus();
  next.button.click();
}

function drawTimeline(report, marks, width, onSelect) {
  const moments = [{ at: 0, key: true }].concat(...marks.map(mark =>
    [{ at: mark.from, key: mark.key }, { at: mark.to, key: mark.key }]));
  const labelRoom = Math.max(MARGIN_PX, ...marks.slice(-1).map(labelWidth));
  const axis = makeAxis(moments, width - NAME_PX - MARGIN_PX - labelRoom - 4);
  const names = new Map(objects(report.threads).map(thread => [thread.tid, text(thread.name)]));
  const lanes = [...new Set(marks.map(mark => mark.event.tid))].map(tid => drawLane(
    marks.filter(mark => mark.event.tid === tid), names.get(tid), axis, report.outcome === "snapshot"));
  const chart = element("div.chart", drawAftermath(marks, axis), ...lanes,
    element("div.lane.ruler", element("div.name", element("small", "not to scale")), drawAxis(axis)));
  const reach = Math.max(axis.length + MARGIN_PX, ...marks.map(m => labelLeft(m, axis) + labelWidth(m)));
  chart.style.minWidth = `${NAME_PX + MARGIN_PX + reach}px`;
  chart.addEventListener("keydown", event => moveFocus(event, marks));
  marks.forEach(mark => mark.button.addEventListener("click", () => onSelect(mark)));
  return chart;
}
