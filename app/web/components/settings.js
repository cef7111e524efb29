// The method and false-match rate. One form is moved into whichever view it applies to.

import { formatRate } from "../format.js";

const RATES = [0.1, 0.01, 0.001, 0.0001, 0.00001, 0.000001];

const form = document.getElementById("settings");
let methods = [];

export function getMethod(name) {
  return methods.find((method) => method.name === name);
}

/** `fmr` is "", which is not sent, unless the operator chose a rate. */
export function getSettings() {
  return Object.fromEntries(new FormData(form));
}

/** Moves the form into the view `root`, and calls `onChange` until another view takes it. */
export function mountSettings(root, onChange) {
  root.querySelector(".settings-mount").append(form);
  form.onchange = onChange;
}

function renderRateOptions() {
  const { fmr, method } = form.elements;
  const { operating_points: points, default_fmr: defaultFmr } = getMethod(method.value);
  const rates = RATES.filter((rate) => rate >= points[0].fmr && rate <= points.at(-1).fmr);
  fmr.replaceChildren(
    new Option(`${formatRate(defaultFmr)} (default)`, ""),
    ...rates.map((rate) => new Option(formatRate(rate), rate, false, rate === Number(fmr.value))),
  );
}

/** `methodList` is the `methods` field of GET /methods. */
export function initSettings(methodList) {
  methods = methodList;
  const select = form.elements.method;
  select.append(...methods.map((each) => new Option(each.name, each.name, false, each.default)));
  select.onchange = renderRateOptions;
  renderRateOptions();
}
