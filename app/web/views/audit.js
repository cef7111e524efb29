// The Activity view: the audit log of the collection.

import { AuditLog } from "../components/audit-log.js";

const root = document.getElementById("audit");
const auditLog = new AuditLog(root.querySelector(".audit"));

export const auditView = {
  root,
  role: "admin",
  show: () => auditLog.loadEvents(),
  hide: () => auditLog.reset(null),
  refresh: () => auditLog.loadEvents(),
};
