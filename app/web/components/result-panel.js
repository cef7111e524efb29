// Displays the progress, outcome or error of an operation, with a retry where one can succeed.

import { createAbortScope } from "../api.js";
import { createButton, createElement } from "../dom.js";
import { describeError } from "../messages.js";

/**
 * @typedef {object} Outcome
 * @property {string} [title]
 * @property {string | (string | Node)[]} [text]
 * @property {"" | "success" | "warning" | "error"} [tone]
 * @property {Node[]} [actions] Buttons that apply only to the inputs of this operation.
 * @property {Node[]} [content]
 */

export class ResultPanel {
  #root;
  #placeholder;
  #renewSignal = createAbortScope();
  #verdict = createElement("div", { className: "verdict", role: "status" });
  #actions = createElement("div", { className: "row actions" });
  #content = createElement("div", { className: "content" });

  /** @param {Outcome} placeholder Shown initially and after reset(). */
  constructor(root, placeholder = {}) {
    this.#root = root;
    this.#placeholder = placeholder;
    root.tabIndex = -1;
    root.append(this.#verdict, this.#actions, this.#content);
    this.reset();
  }

  /** Aborts the running operation, so that its outcome is never shown. */
  reset(outcome = this.#placeholder) {
    this.#renewSignal();
    this.#render(outcome);
  }

  removeActions() {
    this.#actions.replaceChildren();
  }

  /**
   * Runs `task(signal)`, which resolves to an Outcome, and aborts the previous task.
   * `describeFailure(error)` may override fields of the default error Outcome.
   */
  async run(task, options = {}) {
    const { pendingTitle, errorTitle, describeFailure } = options;
    const signal = this.#renewSignal();
    this.#render({ title: pendingTitle });
    this.#root.ariaBusy = "true";
    let outcome;
    try {
      outcome = await task(signal);
    } catch (error) {
      if (signal.aborted) return;
      const retryButton = createButton("Try again", () => this.run(task, options));
      outcome = {
        title: errorTitle,
        text: describeError(error),
        tone: "error",
        actions: error.isRetryable ? [retryButton] : [],
        ...describeFailure?.(error),
      };
    }
    if (!signal.aborted) this.#render(outcome ?? this.#placeholder);
  }

  #render({ title, text = [], tone = "", actions = [], content = [] }) {
    // If the document became shorter than the scroll position, the browser would scroll it.
    document.body.style.minHeight = scrollY ? `${scrollY + innerHeight}px` : "";
    if (this.#root.contains(document.activeElement)) this.#root.focus({ preventScroll: true });
    const parts = [text].flat();
    this.#root.ariaBusy = null;
    this.#verdict.dataset.tone = tone;
    this.#verdict.replaceChildren(
      ...(title ? [createElement("strong", {}, title)] : []),
      ...(parts.length ? [createElement("span", {}, ...parts)] : []),
    );
    this.#actions.replaceChildren(...actions);
    this.#content.replaceChildren(...content.filter(Boolean));
  }
}
