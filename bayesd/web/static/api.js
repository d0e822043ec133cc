// Calls to the daemon. Paths are relative, so that a reverse proxy may serve the dashboard under a prefix.

/** The API's advice is for programs. These are the same faults for someone at the dashboard. */
const PLAIN_WORDS = [
  [/known by that id|no such message is kept/, "This message is no longer kept, or another node scanned it."],
  [/message is empty/, "The message is empty. Paste one, or choose a file."],
  [/mbox of several/, "This file holds several messages. Choose one that holds a single message."],
  [/looks like JSON/, "This file is not a message."],
  [/too much to paste/, "That is too much to paste. Save the message as a file, and choose that."],
  [/add --unverified/, "This site authenticates no sender, so tick the box to accept the risk of forgery."],
  [/^`\w+` (?:cannot be|Expected)|^unknown parameter/, "The address of this page is not one that the dashboard knows."],
];

export class ApiError extends Error {
  constructor(status, text) {
    const plain = PLAIN_WORDS.find(([pattern]) => pattern.test(text));
    super(plain?.[1] ?? text.charAt(0).toUpperCase() + text.slice(1));
    this.status = status;
  }
}

/** A query string of the parameters that have a value. */
export const query = (parameters) => new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));

function noAnswer(error) {
  throw error.name === "AbortError" ? error : new ApiError(0, "The daemon does not answer.");
}

async function call(path, parameters, options) {
  const response = await fetch(`api/${path}?${query(parameters)}`, options).catch(noAnswer);
  if (response.ok) return response.json().catch(noAnswer);
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(response.status, answer.error ?? `The server answered ${response.status}.`);
}

export const get = (path, parameters = {}, signal = null) => call(path, parameters, { signal });

/** `message` is a file's bytes or pasted text; all else goes in the query. */
export function post(path, { message, ...parameters } = {}, signal = null) {
  return call(path, { ...parameters, pasted: typeof message === "string" }, { method: "POST", body: message, signal });
}

export function postJson(path, fields) {
  const headers = { "Content-Type": "application/json" };
  return call(path, {}, { method: "POST", headers, body: JSON.stringify(fields) });
}

export const logIn = (token) => call("login", {}, { method: "POST", headers: { Authorization: `Bearer ${token}` } });
