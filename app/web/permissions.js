// Finds what the API key may do. No endpoint reports that, so each check is a request that
// changes nothing and adds no audit event.

import { callApi } from "./api.js";

/** Resolves to false only for `forbidden`: any other problem comes after authorization. */
async function isAllowed(method, path, options) {
  try {
    await callApi(method, path, options);
  } catch (error) {
    if (error.status === undefined) throw error;
    return error.code !== "forbidden";
  }
  return true;
}

async function fetchRole() {
  if (await isAllowed("GET", "audit", { query: { limit: 1 } })) return "admin";
  if (await isAllowed("GET", "collections")) return "enroll";
  return (await isAllowed("POST", "identify", { json: {} })) ? "identify" : "verify";
}

/** `isBound` is true for a key that is limited to one collection. */
export async function fetchPermissions() {
  const [role, canReadMetrics] = await Promise.all([fetchRole(), isAllowed("GET", "metrics")]);
  return { role, isBound: !canReadMetrics };
}
