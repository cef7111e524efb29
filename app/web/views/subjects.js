// The Subjects view: a searchable, paged list.

import { callGallery, createAbortScope } from "../api.js";
import { Pager } from "../components/pager.js";
import { ResultPanel } from "../components/result-panel.js";
import { createSubjectCard } from "../components/subject-card.js";
import { createElement, handleSubmit } from "../dom.js";
import { formatCount } from "../format.js";

const PAGE_SIZE = 24;
const SEARCH_DEBOUNCE_MS = 200;

const root = document.getElementById("subjects");
const searchInput = root.querySelector("[name=search]");
const list = root.querySelector("ul");
const panel = new ResultPanel(root.querySelector(".result"));
const pager = new Pager(root.querySelector(".pager"), loadPage);
const renewThumbnailSignal = createAbortScope();
let renderedJson = null;
let searchTimer;

function renderSubjects(subjects) {
  // Replacing unchanged rows on a refresh would lose the focus, or a click in progress.
  const json = JSON.stringify(subjects);
  if (json === renderedJson) return;
  renderedJson = json;
  const signal = renewThumbnailSignal();
  const createItem = ({ subject, face_count: faceCount }) => {
    const note = formatCount(faceCount, "face");
    return createElement("li", {}, createSubjectCard(subject, { note, signal }));
  };
  list.replaceChildren(...subjects.map(createItem));
}

function loadPage(cursors = pager.cursors) {
  panel.run(async (signal) => {
    const search = searchInput.value.trim();
    const query = { search, after: cursors.at(-1), limit: PAGE_SIZE };
    const { subjects, total, next } = await callGallery("GET", "subjects", { query, signal });
    // Every subject of this page has been deleted.
    if (!subjects.length && cursors.length > 1) return loadPage(cursors.slice(0, -1));
    pager.setPage(cursors, next, formatCount(total, "subject"), total / PAGE_SIZE);
    renderSubjects(subjects);
    if (subjects.length) return {};
    return {
      text: search ? "No name contains that." : "Nobody is enrolled in this collection yet.",
    };
  });
}

function searchSubjects() {
  clearTimeout(searchTimer);
  pager.reset();
  loadPage();
}

searchInput.oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(searchSubjects, SEARCH_DEBOUNCE_MS);
};
handleSubmit(searchInput.form, searchSubjects);
addEventListener("collectionchange", () => pager.reset());

export const subjectsView = {
  root,
  role: "enroll",
  show: () => loadPage(),
  hide() {
    panel.reset();
    renderSubjects([]);
  },
  refresh: () => loadPage(),
};
