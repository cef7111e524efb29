// Describes a response of POST /verify to the operator.

import { createNote } from "../dom.js";
import { formatRate, formatScore } from "../format.js";

const NO_LIVENESS_NOTE = "A print or a screen passes too: there is no liveness check.";

/** Returns an Outcome for a ResultPanel. */
export function describeVerification(result) {
  const text = formatScore(result);
  const settingsNote = createNote(
    `With ${result.method}, at most ${formatRate(result.fmr)} strangers reaches the needed score.`,
    result.match && ` ${NO_LIVENESS_NOTE}`,
  );
  if (result.same_photo) {
    const advice =
      "This is a copy of the photo it was checked against, so it proves nothing " +
      "about who sent it. Ask for a new photo.";
    const title = result.match ? "Match, but the same photo" : "No match, but the same photo";
    return { title, text: `${advice} ${text}`, tone: "warning", content: [settingsNote] };
  }
  if (result.match) return { title: "Same person", text, tone: "success", content: [settingsNote] };
  const advice = "If you expected a match, try a sharp, evenly lit photo that faces the camera.";
  return { title: "No match", text: `${text} ${advice}`, tone: "error", content: [settingsNote] };
}
