// Calls hookd's public API.

import { signOut, token } from "./session.js";

const timeoutMs = 60_000; // a create may spend 30 s on handles, and a test 15 s on the receiver

export class ApiError extends Error {
  constructor(message, status = 0, retryAfterMs = 0) {
    super(message);
    Object.assign(this, { status, retryAfterMs });
  }
}

export const subscriptionPath = (id, rest = "") => `subscriptions/${encodeURIComponent(id)}${rest}`;

export async function call(method, path, { body, signal, credential = token() } = {}) {
  const response = await send(method, path, body, signal, credential);
  if (response.ok) return response.json;
  if (response.status === 401 && credential === token()) signOut(response.message);
  throw new ApiError(response.message, response.status, response.retryAfterMs);
}

async function send(method, path, body, signal, credential) {
  if (!/^[ -~]+$/.test(credential)) {
    return { status: 401, message: "that is not an API key or the admin token: it holds characters that neither has" };
  }
  let response, text;
  try {
    response = await fetch(`v1/${path}`, {
      method,
      headers: { Authorization: `Bearer ${credential}`, ...(body && { "Content-Type": "application/json" }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), signal].filter(Boolean)),
    });
    text = await response.text();
  } catch {
    throw new ApiError("hookd is not answering. Check that it is running and that you are online.");
  }
  // A proxy in front of hookd answers with pages of its own.
  const json = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text, exactIntegers) : undefined;
  return {
    ok: response.ok && (json !== undefined || response.status === 204),
    status: response.status,
    json,
    message: json?.message ?? `Something other than hookd answered, with status ${response.status}.`,
    retryAfterMs: Number(response.headers.get("Retry-After")) * 1000 || 0,
  };
}

// Records hold 64-bit integers, which a JavaScript number would round.
function exactIntegers(_, value, context) {
  return context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;
}
