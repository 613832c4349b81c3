// The list of signatures with their counts over time, and what ties the page together.
/* global element, record, text, counted, dateOf, shortName, ownFrame, verdictName, nounOf,
   placeOf, showIncident */
"use strict";

const BUCKETS = 36;

// An entry is {report, ms}, and with `evidence` and the rest if the page has it in full.
function readEntries() {
  const lines = document.getElementById("reports").textContent.split("\n").filter(Boolean);
  return lines.map(line => JSON.parse(line))
    .map(entry => ({ ...entry, ms: Date.parse(text(entry.report.time)) }))
    .sort((a, b) => b.ms - a.ms || b.report.id - a.report.id);
}

function groupBySignature(entries) {
  const groups = new Map();
  entries.forEach(entry => {
    const signature = text(entry.report.signature);
    if (!groups.has(signature)) groups.set(signature, []);
    groups.get(signature).push(entry);
  });
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

// Every group has the same range of time, so that they can be compared down the page.
function drawHistogram(group, { first, last }) {
  const size = Math.max(1, last - first) / BUCKETS;
  const counts = new Array(BUCKETS).fill(0);
  group.forEach(({ ms }) => { counts[Math.max(0, BUCKETS - 1 - Math.floor((last - ms) / size))]++; });
  const most = Math.max(...counts);
  const chart = element("span.histogram", ...counts.map((count, i) => {
    const column = element(count ? "i.some" : "i");
    if (count) column.style.height = `${15 + 85 * count / most}%`;
    column.title = `${count} from ${dateOf(first + i * size)} UTC`;
    return column;
  }));
  chart.setAttribute("role", "img");
  chart.setAttribute("aria-label",
    `${group.length} from ${dateOf(group[group.length - 1].ms)} to ${dateOf(group[0].ms)}`);
  return chart;
}

function anchorOf({ report }) {
  return `#${nounOf(report).toLowerCase()}-${Number(report.id)}`;
}

function drawGroup(group, range) {
  const full = group.filter(entry => entry.evidence);
  const { report } = full[0];
  const seen = record(report.seen).count;
  const frame = record(ownFrame(report.backtrace));
  const where = text(frame.function) || placeOf(frame);
  const links = full.map(entry => {
    entry.link = element("a", element("span", `#${text(entry.report.id)}`),
      element("span", dateOf(entry.ms)), element("span", `pid ${text(entry.report.pid, "?")}`));
    entry.link.href = anchorOf(entry);
    return entry.link;
  });
  const rest = [group.length > full.length && `${group.length - full.length} more are only counted here.`,
    seen > group.length && `Seen ${counted(seen, "time")} on the host.`].filter(Boolean).join(" ");
  const summary = element("summary",
    element("span.title", element("b", verdictName(report)),
      element("span.count", group.length.toLocaleString("en"))),
    element("span.where", text(report.comm, "?") + (where && ` in ${shortName(where, 40)}`)),
    drawHistogram(group, range));
  const box = element("details.group", summary, ...links,
    element("p.note", element("code", text(report.signature, "no signature")), " ", rest));
  summary.addEventListener("click", () => { if (!box.open) location.hash = anchorOf(full[0]); });
  box.dataset.words = [summary.textContent, text(report.signature),
    ...Object.values(record(report.verdict)).map(value => text(value))].join(" ").toLowerCase();
  return box;
}

function showGroups(entries, groups) {
  const range = { first: entries[entries.length - 1].ms, last: entries[0].ms };
  const boxes = groups.map(group => drawGroup(group, range));
  const list = document.getElementById("groups");
  list.append(element("p.range", ...[range.first, range.last].map(ms => element("span", dateOf(ms)))));
  boxes.forEach(box => list.append(box));
  document.getElementById("search").addEventListener("input", ({ target }) => {
    boxes.forEach(box => { box.hidden = !box.dataset.words.includes(target.value.toLowerCase()); });
  });
}

function route(entries, groups) {
  const shown = entries.find(entry => entry.link && anchorOf(entry) === location.hash) ||
    groups[0].find(entry => entry.link);
  entries.filter(entry => entry.link).forEach(entry => entry.link.removeAttribute("aria-current"));
  shown.link.setAttribute("aria-current", "true");
  if (location.hash) shown.link.parentElement.open = true;
  showIncident(document.getElementById("incident"), shown);
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
}

function start() {
  const entries = readEntries();
  const groups = groupBySignature(entries);
  const noun = entries.some(({ report }) => report.outcome === "violation") ? "violation" : "incident";
  let width = window.innerWidth;
  document.getElementById("theme").addEventListener("click", switchTheme);
  document.getElementById("totals").textContent =
    `${counted(entries.length, noun)}, ${counted(groups.length, "signature")}`;
  if (!entries.length) {
    document.getElementById("incident").append(element("p.summary", "No incident matched."));
    return;
  }
  showGroups(entries, groups);
  route(entries, groups);
  window.addEventListener("hashchange", () => {
    route(entries, groups);
    document.getElementById("incident").scrollIntoView();
  });
  window.addEventListener("resize", () => {
    if (width !== window.innerWidth) route(entries, groups);
    width = window.innerWidth;
  });
}

start();
