// Previous and Next buttons over a list that is paged by cursor.

import { createButton, createElement } from "../dom.js";
import { formatNumber } from "../format.js";

export class Pager {
  /** The cursor of each page up to the one on display. The first page's is null. */
  #cursors = [null];
  #nextCursor = null;
  #summary = createElement("span", { className: "note", role: "status" });
  #previousButton;
  #nextButton;

  /** `loadPage(cursors)` fetches the page after `cursors.at(-1)` and then calls setPage(). */
  constructor(root, loadPage) {
    this.#previousButton = createButton("Previous", () => {
      if (this.#cursors.length > 1) loadPage(this.#cursors.slice(0, -1));
    });
    this.#nextButton = createButton("Next", () => {
      if (this.#nextCursor !== null) loadPage([...this.#cursors, this.#nextCursor]);
    });
    root.append(this.#summary, this.#previousButton, this.#nextButton);
    this.reset();
  }

  get cursors() {
    return this.#cursors;
  }

  reset() {
    this.setPage([null], null, "");
  }

  /** `pageCount` may be fractional. */
  setPage(cursors, nextCursor, summary, pageCount = 1) {
    const lastPage = Math.max(cursors.length, Math.ceil(pageCount));
    const position = lastPage > 1 ? `, page ${cursors.length} of ${formatNumber(lastPage)}` : "";
    this.#cursors = cursors;
    this.#nextCursor = nextCursor;
    this.#summary.textContent = summary + position;
    // Not `disabled`, which would drop the keyboard focus on the first and last page.
    this.#previousButton.ariaDisabled = cursors.length === 1;
    this.#nextButton.ariaDisabled = nextCursor === null;
  }
}
