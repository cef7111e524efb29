// Entry point: learns what the key may do, then starts the views.

import { callApi } from "./api.js";
import { initCollectionDialog } from "./components/collection-dialog.js";
import { initKeyDialog } from "./components/key-dialog.js";
import { ResultPanel } from "./components/result-panel.js";
import { initSettings } from "./components/settings.js";
import { fetchPermissions } from "./permissions.js";
import { initPhotoTransfer } from "./photo-transfer.js";
import { startRouter } from "./router.js";
import { hasRole, setRole } from "./session.js";
import { auditView } from "./views/audit.js";
import { compareView } from "./views/compare.js";
import { enrollView } from "./views/enroll.js";
import { identifyView } from "./views/identify.js";
import { subjectView } from "./views/subject.js";
import { subjectsView } from "./views/subjects.js";
import { verifyView } from "./views/verify.js";

const VIEWS = [
  compareView,
  verifyView,
  identifyView,
  enrollView,
  subjectsView,
  subjectView,
  auditView,
];

const pageStatus = document.getElementById("page-status");

async function startConsole() {
  const { methods } = await callApi("GET", "methods");
  const { role, isBound } = await fetchPermissions();
  setRole(role);
  await initCollectionDialog(isBound);
  for (const element of document.querySelectorAll("[data-role]")) {
    element.hidden = !hasRole(element.dataset.role);
  }
  pageStatus.hidden = true;
  document.querySelector("nav").hidden = false;
  initSettings(methods);
  initPhotoTransfer();
  startRouter(VIEWS);
}

initKeyDialog();
new ResultPanel(pageStatus).run(startConsole, {
  pendingTitle: "Connecting…",
  errorTitle: "Not connected",
});
