// Assigns pasted and dropped files to the photo slots of the current view.

import { getCurrentView } from "./router.js";

function fillSlots(files, slots) {
  for (const [index, file] of [...files].slice(0, slots.length).entries())
    slots[index].setFile(file);
}

/** Empty slots come first, then the least recently filled, so consecutive pastes never collide. */
function listSlotsByAge() {
  return (getCurrentView().slots ?? []).toSorted((a, b) => a.fillOrder - b.fillOrder);
}

export function initPhotoTransfer() {
  addEventListener("paste", (event) => fillSlots(event.clipboardData.files, listSlotsByAge()));
  // Without preventDefault, the browser would navigate to the dropped file.
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    const slots = listSlotsByAge();
    const target = slots.find((slot) => slot.root.contains(event.target));
    const { files } = event.dataTransfer;
    if (!files.length) target?.setStatus("Save the picture as a file, then drop it.", "error");
    fillSlots(files, target ? [target, ...slots.filter((slot) => slot !== target)] : slots);
  });
}
