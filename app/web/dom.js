// DOM construction. Strings become text nodes, so a subject id is never parsed as HTML.

export function cloneTemplate(id) {
  return document.getElementById(id).content.cloneNode(true);
}

/** `properties` are DOM properties, not attributes. Falsy `children` are skipped. */
export function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export function createSvgElement(tagName, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tagName);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function createButton(label, onclick, properties = {}) {
  return createElement("button", { type: "button", onclick, ...properties }, label);
}

export function createNote(...children) {
  return createElement("p", { className: "note" }, ...children);
}

/** Wraps a user's `text` so that its writing direction cannot reorder the surrounding text. */
export function isolateText(text) {
  return createElement("bdi", {}, text);
}

/** Calls `handler(submitter)` instead of submitting `form`. */
export function handleSubmit(form, handler) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handler(event.submitter);
  });
}
