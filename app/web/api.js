// HTTP client for the public API. Paths are relative, so they work under a path prefix.

import { getCollection, getKey } from "./session.js";

const TIMEOUT_MS = 20_000;
// The timeout grows with the upload, assuming a link of at least 100 kB/s.
const MIN_UPLOAD_BYTES_PER_MS = 100;

/** An RFC 9457 problem document. The client adds the codes `timeout` and `unreachable`. */
export class ApiError extends Error {
  constructor(problem) {
    super(problem.detail);
    Object.assign(this, problem);
  }

  get isRetryable() {
    return this.status === undefined || this.status === 408 || this.status >= 500;
  }
}

/** JSON.parse that keeps integers above 2^53 exact, so that editing metadata cannot round them. */
export function parseJson(text) {
  return JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );
}

/**
 * Resolves to the response's JSON, a Blob for other content, or null for status 204. Rejects with an
 * ApiError, or with the reason of `signal`. Entries of `query` and `form` that are null,
 * undefined or "" are not sent.
 */
export async function callApi(method, path, { query = {}, form, json, signal } = {}) {
  const headers = new Headers(getKey() ? { Authorization: `Bearer ${getKey()}` } : {});
  if (json) headers.set("Content-Type", "application/json");
  const body = form ? buildFormData(form) : JSON.stringify(json);
  const uploadBytes = Object.values(form ?? {}).reduce((sum, value) => sum + (value?.size ?? 0), 0);
  const timeout = AbortSignal.timeout(
    TIMEOUT_MS + Math.ceil(uploadBytes / MIN_UPLOAD_BYTES_PER_MS),
  );
  const url = `${path}?${new URLSearchParams(listDefinedEntries(query))}`.replace(/\?$/, "");

  let response, content;
  try {
    const signals = AbortSignal.any(signal ? [signal, timeout] : [timeout]);
    response = await fetch(url, { method, headers, body, signal: signals });
    content = await readContent(response);
  } catch {
    signal?.throwIfAborted();
    if (timeout.aborted) throw new ApiError({ code: "timeout" });
    if (!response || response.ok) throw new ApiError({ code: "unreachable" });
    // A proxy's error page has a status but no problem document.
    content = { detail: `The server answered with status ${response.status}.` };
  }
  signal?.throwIfAborted();
  if (response.ok) return content;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  throw new ApiError({ ...content, status: response.status });
}

/** callApi in the selected collection: a form field if there is a form, else a query parameter. */
export function callGallery(method, path, options = {}) {
  const target = options.form ? "form" : "query";
  const fields = { collection: getCollection(), ...options[target] };
  return callApi(method, path, { ...options, [target]: fields });
}

export function buildSubjectPath(subject, ...segments) {
  return ["subjects", subject, ...segments].map(encodeURIComponent).join("/");
}

/** Returns a handler for Promise.catch that resolves to null for an ApiError with `code`. */
export function ignoreErrorCode(code) {
  return (error) => {
    if (error.code !== code) throw error;
    return null;
  };
}

/** Returns a function that aborts its previous signal and returns a new one. */
export function createAbortScope() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

async function readContent(response) {
  if (response.status === 204) return null;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  return response.ok && !isJson ? response.blob() : parseJson(await response.text());
}

function listDefinedEntries(fields) {
  return Object.entries(fields).filter(([, value]) => (value ?? "") !== "");
}

function buildFormData(fields) {
  const formData = new FormData();
  for (const [name, value] of listDefinedEntries(fields)) formData.append(name, value);
  return formData;
}
