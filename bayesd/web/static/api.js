// Calls to the daemon. Paths are relative, so that a reverse proxy may serve the dashboard under a prefix.

export class ApiError extends Error {
  constructor(status, text) {
    super(text.charAt(0).toUpperCase() + text.slice(1));
    this.status = status;
  }
}

/** A query string of the parameters that have a value. */
export const query = (parameters) => new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));

async function call(path, parameters, options) {
  const response = await fetch(`api/${path}?${query(parameters)}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new ApiError(0, "The daemon does not answer.");
  });
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(response.status, answer.error ?? `The server answered ${response.status}.`);
}

export const get = (path, parameters = {}, signal = null) => call(path, parameters, { signal });

/** `message` is a message's own bytes or text; all else goes in the query. */
export function post(path, { message, ...parameters } = {}, signal = null) {
  return call(path, parameters, { method: "POST", body: message, signal });
}

export function undoLessons(lessons) {
  const headers = { "Content-Type": "application/json" };
  return call("undo", {}, { method: "POST", headers, body: JSON.stringify({ lessons }) });
}

export const logIn = (token) => call("login", {}, { method: "POST", headers: { Authorization: `Bearer ${token}` } });
