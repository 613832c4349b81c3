// One incident: its verdict, its timeline, the stacks, and the rest as the text report has it.
/* global element, objects, record, text, relative, dateOf, placeOf, verdictName, nounOf,
   collectMarks, drawTimeline */
/* exported showIncident */
"use strict";

function drawVerdict({ report, ms, blamed, ending }) {
  const verdict = record(report.verdict);
  const found = blamed && text(record(objects(report.suspects)[0]).found_by);
  const notes = (Array.isArray(verdict.notes) ? verdict.notes : []).map(note => text(note));
  const message = text(report.abort_message).replace(/(\\x0a| )+$/, "");
  const judged = verdict.kind && verdict.kind !== "unknown" && report.outcome !== "snapshot";
  const facts = [`${nounOf(report)} ${text(report.id)}`, `${dateOf(ms)} UTC`,
    `${text(report.comm, "?")}[${text(report.pid, "?")}]`, text(report.host), text(report.unit),
    text(report.container).slice(0, 12)];
  return element("header.verdict",
    element("p.facts", ...facts.filter(Boolean).map(fact => element("span", fact))),
    element(blamed ? "h2.blamed" : "h2", verdictName(report),
      judged && element("span.badge", `${text(verdict.confidence, "unknown")} confidence`),
      judged && verdict.basis && element("span.badge", text(verdict.basis))),
    element("p.summary", text(verdict.summary)),
    ...[text(ending.trim()),
      message && !text(verdict.summary).includes(message) && `Abort message: ${message}`,
      found && `Found by: ${found}`, ...notes].filter(Boolean).map(line => element("p.note", line)));
}

function drawStack(stack) {
  const rows = objects(stack).map((frame, depth) => element(frame.own ? "tr.own" : "tr",
    element("td.depth", String(depth)),
    element("td", element("span.function", text(frame.function, "??")), " ",
      element(frame.file ? "span.source" : "span.module",
        placeOf(frame, true) + (frame.inlined ? " (inlined)" : "")))));
  return rows.length ? element("table", ...rows) : element("p.note", "No stack was recorded.");
}

function drawEvent({ event, style, to, from, open }) {
  const fields = Object.entries(record(event.fields))
    .map(([key, value]) => `${text(key)}=${text(value, "?")}`);
  const facts = [`thread ${text(event.tid, "?")}`,
    open || from === to ? `at ${relative(from)}` : `${relative(from)} to ${relative(to)}`,
    event.object && `${text(event.object)} ${text(event.pointer, "NULL")}`, text(event.label),
    ...fields, ...(Array.isArray(event.flags) ? event.flags : []).map(flag => text(flag))];
  return element(`section.event.${style}`,
    element("h3", element("b", text(event.event)), " ", text(event.symbol)),
    element("p.facts", ...facts.filter(Boolean).map(fact => element("span", fact))),
    drawStack(event.stack));
}

function drawLegend() {
  const kinds = [["create", "create"], ["call", "call (length unknown)"],
    ["call.run", "run of like calls"], ["call.open", "open call"], ["stale", "stale or failed"],
    ["cause", "destroy or hand-over"], ["aside", "on another object"]];
  return element("p.legend", ...kinds.map(([style, name]) =>
    element(`span.${style}`, element("i.bar"), name)), element("span.hint", "Click a bar for its stack"));
}

// The fault's stack stays on the right, to be compared with whichever event is chosen.
function showTimeline(main, entry) {
  const marks = collectMarks(entry);
  if (!marks.length) return;
  const fault = marks.find(mark => mark.style === "fault");
  const frame = element("div.timeline");
  const stacks = element("div.stacks");
  const select = chosen => {
    marks.forEach(mark => mark.button.setAttribute("aria-pressed", mark === chosen));
    stacks.replaceChildren(...[...new Set([chosen, fault])].filter(Boolean).map(drawEvent));
  };
  frame.setAttribute("role", "group");
  frame.setAttribute("aria-label", "Timeline, with a lane for each thread");
  stacks.setAttribute("aria-live", "polite");
  if (marks.length === 1 && fault) {
    main.append(element("div.stacks", drawEvent(fault)));
    return;
  }
  main.append(frame, drawLegend(), stacks);
  frame.append(drawTimeline(entry.report, marks, frame.clientWidth, select));
  frame.scrollLeft = frame.scrollWidth;
  select(marks.find(mark => mark.style === "cause") || marks.filter(mark => mark !== fault).pop());
}

function showIncident(main, entry) {
  main.replaceChildren(drawVerdict(entry));
  showTimeline(main, entry);
  const evidence = element("details.evidence", element("summary", "All the evidence, as text"),
    element("pre", entry.evidence));
  evidence.open = !entry.blamed;
  main.append(...entry.coverage.trim().split("\n").map(line =>
    element(line.startsWith("Coverage") ? "p.note" : "p.note.gap", line)), evidence);
}
