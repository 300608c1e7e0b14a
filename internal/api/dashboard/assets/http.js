// Makes one request to hookd, whose answer may be lost, or may come from a proxy in front of it.

export class ApiError extends Error {
  // unanswered means that hookd's answer did not arrive, so the call may or may not have had its effect.
  constructor(message, { status = 0, retryAfterMs = 0, unanswered = false } = {}) {
    super(message);
    Object.assign(this, { status, retryAfterMs, unanswered });
  }
}

const timeoutMs = 60_000; // a create may spend 30 s on handles, and a test 15 s on the receiver

// Resolves to the answer's JSON, or throws an ApiError. The options are fetch's, but the body is a value.
export async function send(method, url, { credential, body, headers, signal, keepalive }) {
  let response, text;
  try {
    response = await fetch(url, {
      method,
      headers: { ...(credential && { Authorization: `Bearer ${credential}` }), ...(body && { "Content-Type": "application/json" }), ...headers },
      body: body && JSON.stringify(body),
      signal: AbortSignal.any([AbortSignal.timeout(timeoutMs), signal].filter(Boolean)),
      keepalive,
    });
    text = await response.text();
  } catch {
    throw new ApiError("hookd is not answering. Check that it is running and that you are online.", { unanswered: true });
  }
  const { ok, status } = response;
  const json = response.headers.get("Content-Type")?.includes("json") ? parseJSON(text) : undefined;
  if (ok && (json !== undefined || status === 204)) return json;
  throw new ApiError(json?.message ?? `Something other than hookd answered, with status ${status}.`, {
    status, unanswered: json === undefined, retryAfterMs: Number(response.headers.get("Retry-After")) * 1000 || 0,
  });
}

export const parseJSON = (text) => JSON.parse(text, exactIntegers);

// Records hold 64-bit integers, which a JavaScript number would round.
function exactIntegers(_, value, context) {
  return context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;
}
