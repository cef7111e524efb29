// The audit events of one subject or of the whole collection, newest first.

import { callGallery } from "../api.js";
import { cloneTemplate, createElement, isolateText } from "../dom.js";
import { formatCount, formatNumber, formatScore, formatTime } from "../format.js";
import { Pager } from "./pager.js";
import { ResultPanel } from "./result-panel.js";
import { createSubjectLink } from "./subject-card.js";

const PAGE_SIZE = 20;
const REQUEST_LIMIT = 1000;
const MAX_EVENTS = 10_000;
// Hidden by default, since this page causes several of them for each subject that it displays.
const READ_ACTIONS = new Set(["list_subjects", "get_subject", "get_face_image"]);

/** GET /audit lists the oldest first, so finding the newest means reading the whole period. */
async function fetchEvents(subject, periodMinutes, signal) {
  const events = [];
  // An event's id is its time in microseconds since the epoch.
  let after = periodMinutes ? (Date.now() - periodMinutes * 60_000) * 1000 : 0;
  while (after !== null && events.length < MAX_EVENTS) {
    const query = { subject, after, limit: REQUEST_LIMIT };
    const page = await callGallery("GET", "audit", { query, signal });
    events.push(...page.events);
    after = page.next;
  }
  return { events: events.reverse(), isTruncated: after !== null };
}

function formatCode(code) {
  return code.replace("enroll", "enrol").replaceAll("_", " ");
}

function createEventRow(event) {
  const { time, action, subject, outcome, score, key } = event;
  const scoreNote =
    score !== null && createElement("span", { className: "note" }, formatScore(event));
  const cells = [
    [formatTime(time)],
    [formatCode(action)],
    [subject && createSubjectLink(subject, isolateText(subject))],
    [`${formatCode(outcome)} `, scoreNote],
    [key && isolateText(key)],
  ];
  return createElement("tr", {}, ...cells.map((children) => createElement("td", {}, ...children)));
}

export class AuditLog {
  #subject = null;
  #events = [];
  #renderedJson = null;
  #filters;
  #body;
  #pager;
  #panel;

  constructor(root) {
    root.append(cloneTemplate("audit-template"));
    this.#body = root.querySelector("tbody");
    this.#panel = new ResultPanel(root.querySelector(".result"));
    this.#pager = new Pager(root.querySelector(".pager"), (offsets) => this.#renderPage(offsets));
    this.#filters = root.querySelector("form").elements;
    this.#filters.reads.onchange = () => this.#renderPage([null]);
    this.#filters.period.onchange = () => {
      this.#pager.reset();
      this.loadEvents();
    };
    this.#filters.period.value = root.dataset.periodMinutes ?? "";
  }

  /** Empties the list and restricts it to `subject`, if not null. */
  reset(subject) {
    this.#subject = subject;
    this.#renderedJson = null;
    this.#events = [];
    this.#body.replaceChildren();
    this.#pager.reset();
    this.#panel.reset();
  }

  loadEvents() {
    this.#panel.run(async (signal) => {
      const periodMinutes = Number(this.#filters.period.value);
      const { events, isTruncated } = await fetchEvents(this.#subject, periodMinutes, signal);
      this.#events = events;
      this.#renderPage(this.#pager.cursors);
      if (!isTruncated) return {};
      const text = `Only the oldest ${formatNumber(MAX_EVENTS)} events of this period were read.`;
      return { text: `${text} Choose a shorter period to see the latest.`, tone: "warning" };
    });
  }

  #renderPage(offsets) {
    const isListed = ({ action }) => this.#filters.reads.checked || !READ_ACTIONS.has(action);
    const events = this.#events.filter(isListed);
    const start = offsets.at(-1) ?? 0;
    const end = start + PAGE_SIZE;
    const summary = formatCount(events.length, "event");
    this.#pager.setPage(
      offsets,
      end < events.length ? end : null,
      summary,
      events.length / PAGE_SIZE,
    );
    const page = events.slice(start, end);
    const json = JSON.stringify(page);
    if (json !== this.#renderedJson) this.#body.replaceChildren(...page.map(createEventRow));
    this.#renderedJson = json;
  }
}
