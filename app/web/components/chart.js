// Plots a score and its threshold over the impostor and genuine histograms.

import { cloneTemplate, createSvgElement } from "../dom.js";

const HEIGHT = 150;
const TOP = 26;
const BASELINE = HEIGHT - 24;
const SIDE_MARGIN = 8;
// Bins that hold less than this fraction of either kind of pair are left off the ends.
const MIN_BIN_FRACTION = 1e-4;

const smoothBins = (fractions) =>
  fractions.map(
    (fraction, bin) => ((fractions[bin - 1] ?? 0) + 2 * fraction + (fractions[bin + 1] ?? 0)) / 4,
  );

function drawScores(svg, width, histogram, { score, threshold }) {
  const { edges, impostor, genuine } = histogram;
  const filled = edges.filter(
    (_, bin) => impostor[bin] > MIN_BIN_FRACTION || genuine[bin] > MIN_BIN_FRACTION,
  );
  const low = Math.min(...filled, score, threshold);
  const high = Math.max(...filled, score, threshold);
  const padding = (high - low) / 25;
  const scaleX = (value) =>
    SIDE_MARGIN +
    ((value - low + padding) / (high - low + 2 * padding)) * (width - 2 * SIDE_MARGIN);

  const createArea = (bins, kind) => {
    const fractions = smoothBins(smoothBins(bins));
    const peak = Math.max(...fractions);
    const points = fractions.map((fraction, bin) => {
      const middle = (edges[bin] + edges[bin + 1]) / 2;
      return `${scaleX(middle)},${BASELINE - (fraction / peak) * (BASELINE - TOP - 8)}`;
    });
    const outline = [
      `${scaleX(edges[0])},${BASELINE}`,
      ...points,
      `${scaleX(edges.at(-1))},${BASELINE}`,
    ];
    return createSvgElement("polygon", { class: kind, points: outline.join(" ") });
  };
  const createMarker = (value, kind, label, y) => {
    const x = scaleX(value);
    const anchor = x < 60 ? "start" : x > width - 60 ? "end" : "middle";
    const text = `${label} ${value.toFixed(3)}`;
    return [
      createSvgElement("line", { class: kind, x1: x, x2: x, y1: TOP - 6, y2: BASELINE + 6 }),
      createSvgElement("text", { class: kind, x, y, "text-anchor": anchor }, text),
    ];
  };

  svg.replaceChildren(
    createArea(impostor, "impostor"),
    createArea(genuine, "genuine"),
    createSvgElement("line", { class: "axis", x1: 0, x2: width, y1: BASELINE, y2: BASELINE }),
    ...createMarker(threshold, "threshold", "needed", HEIGHT - 3),
    ...createMarker(score, "score", "this pair", TOP - 12),
  );
}

/** `histogram` is from GET /methods and `result` from POST /verify. */
export function createScoreChart(histogram, result) {
  const figure = cloneTemplate("chart-template").firstElementChild;
  const svg = figure.querySelector("svg");
  svg.setAttribute("height", HEIGHT);
  svg.ariaLabel = `This pair scores ${result.match ? "at least" : "below"} what a match needs.`;
  const observer = new ResizeObserver(([{ contentRect }]) =>
    drawScores(svg, contentRect.width, histogram, result),
  );
  observer.observe(figure);
  return figure;
}
