// Calls hookd's public API.

import { signOut, token } from "./session.js";

const timeoutMs = 60_000; // a create may spend 30 s on handles, and a test 15 s on the receiver

export class ApiError extends Error {
  // unanswered means that hookd's answer did not arrive, so the call may or may not have had its effect.
  constructor(message, { status = 0, retryAfterMs = 0, unanswered = false } = {}) {
    super(message);
    Object.assign(this, { status, retryAfterMs, unanswered });
  }
}

export const subscriptionPath = (id, rest = "") => `subscriptions/${encodeURIComponent(id)}${rest}`;
export const setPath = (name, rest = "") => `sets/${encodeURIComponent(name)}${rest}`;

// For a call's catch, where what is not there is no error.
export function unlessMissing(error) {
  if (error.status !== 404) throw error;
}

export async function call(method, path, { credential = token(), ...options } = {}) {
  const response = await send(method, path, credential, options);
  if (response.ok) return response.json;
  if (response.status === 401 && credential === token()) signOut(response.message);
  throw new ApiError(response.message, response);
}

async function send(method, path, credential, { body, headers, signal }) {
  if (!/^[ -~]+$/.test(credential)) {
    return { status: 401, message: "that is not an API key or the admin token: it holds characters that neither has" };
  }
  let response, text;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${credential}`, ...(body && { "Content-Type": "application/json" }), ...headers },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), signal].filter(Boolean)),
    });
    text = await response.text();
  } catch {
    throw new ApiError("hookd is not answering. Check that it is running and that you are online.", { unanswered: true });
  }
  // A proxy in front of hookd answers with pages of its own.
  const json = response.headers.get("Content-Type")?.includes("json") ? parseJSON(text) : undefined;
  return {
    ok: response.ok && (json !== undefined || response.status === 204),
    status: response.status,
    json,
    unanswered: json === undefined,
    message: json?.message ?? `Something other than hookd answered, with status ${response.status}.`,
    retryAfterMs: Number(response.headers.get("Retry-After")) * 1000 || 0,
  };
}

export const parseJSON = (text) => JSON.parse(text, exactIntegers);

// Records hold 64-bit integers, which a JavaScript number would round.
function exactIntegers(_, value, context) {
  return context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;
}
