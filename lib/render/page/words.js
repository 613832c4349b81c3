// Elements, and the words in them. Nothing in a report is trusted to be there or of its type.
/* exported element, objects, record, text, counted, duration, relative, nanosecondsBetween,
   dateOf, placeOf, shortName, ownFrame, hasFlag, verdictName, nounOf */
"use strict";

// eslint-disable-next-line no-control-regex
const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

function text(value, fallback = "") {
  if (typeof value !== "string" && typeof value !== "number") return fallback;
  return String(value).replace(UNPRINTABLE, c => "\\x" + c.charCodeAt(0).toString(16).padStart(2, "0"));
}

function record(value) {
  return value && typeof value === "object" ? value : {};
}

function objects(value) {
  return Array.isArray(value) ? value.filter(item => item && typeof item === "object") : [];
}

// element("td.place", "model.c:88"): strings become text nodes, and empty children are skipped.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  children.filter(Boolean).forEach(child => node.append(child));
  return node;
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function duration(ns) {
  const units = [["ns", 1, 999.5], ["µs", 1e3, 999.5], ["ms", 1e6, 999.5], ["s", 1e9, 120],
    ["min", 6e10, 120], ["h", 3.6e12, 48], ["days", 8.64e13, Infinity]];
  const [name, size] = units.find(([, each, below]) => ns / each < below) || units[0];
  return `${Number((ns / size).toFixed(ns / size < 99.95 ? 1 : 0))} ${name}`;
}

function relative(ns) {
  return ns === 0 ? "0" : (ns < 0 ? "−" : "+") + duration(Math.abs(ns));
}

// A Date has only milliseconds, and a race may be decided in less. NaN if either is no time.
function nanosecondsBetween(from, to) {
  const [a, b] = [from, to].map(time => ({
    ms: Date.parse(text(time).replace(/\.\d+/, "")),
    ns: Math.round(1e9 * Number((/\.\d+/.exec(text(time)) || [0])[0])),
  }));
  return (b.ms - a.ms) * 1e6 + (b.ns - a.ns);
}

function dateOf(ms) {
  return Number.isNaN(ms) ? "unknown time" : new Date(ms).toISOString().slice(0, 19).replace("T", " ");
}

function placeOf(frame, whole) {
  const base = path => text(path).split("/").pop();
  if (frame.file) {
    return (whole ? text(frame.file) : base(frame.file)) + (frame.line ? `:${text(frame.line)}` : "");
  }
  return frame.module ? `${base(frame.module)}+${text(frame.offset, "?")}` : text(frame.address);
}

// The end of a C++ name says the most.
function shortName(name, length) {
  return name.length > length ? "…" + name.slice(1 - length) : name;
}

function ownFrame(stack) {
  return objects(stack).find(frame => frame.own) || objects(stack)[0];
}

function hasFlag(event, flag) {
  return Array.isArray(event.flags) && event.flags.includes(flag);
}

function verdictName(report) {
  if (report.outcome === "snapshot") return "Live snapshot";
  const kind = text(record(report.verdict).kind, "unknown").replace(/-/g, " ");
  return kind === "unknown" ? "Unknown cause" : kind.charAt(0).toUpperCase() + kind.slice(1);
}

function nounOf(report) {
  if (report.outcome === "violation") return "Violation";
  return report.outcome === "snapshot" ? "Snapshot" : "Incident";
}
