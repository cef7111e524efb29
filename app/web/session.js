// Per-tab state: the API key, its role, and the selected collection.

const KEY_ITEM = "larkface-key";
const COLLECTION_ITEM = "larkface-collection";
// Each role includes those before it.
export const ROLES = ["verify", "identify", "enroll", "admin"];

let currentRole = null;

export function getKey() {
  return sessionStorage.getItem(KEY_ITEM);
}

/** Stores `key`, or removes it if null, and reloads so that no data of the old key remains. */
export function replaceKey(key) {
  sessionStorage.removeItem(COLLECTION_ITEM);
  if (key === null) sessionStorage.removeItem(KEY_ITEM);
  else sessionStorage.setItem(KEY_ITEM, key);
  location.reload();
}

/** Returns null unless the operator selected a collection. The server then uses the key's default. */
export function getCollection() {
  return sessionStorage.getItem(COLLECTION_ITEM);
}

export function setCollection(name) {
  sessionStorage.setItem(COLLECTION_ITEM, name);
}

export function setRole(role) {
  currentRole = role;
}

export function hasRole(role) {
  return ROLES.indexOf(currentRole) >= ROLES.indexOf(role);
}

export function getRole() {
  return currentRole;
}
