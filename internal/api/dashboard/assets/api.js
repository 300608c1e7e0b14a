// Calls hookd's public API.

import { ApiError, send } from "./http.js";
import { signOut, token } from "./session.js";

export const subscriptionPath = (id, rest = "") => `subscriptions/${encodeURIComponent(id)}${rest}`;
export const setPath = (name, rest = "") => `sets/${encodeURIComponent(name)}${rest}`;

// For a call's catch, where what is not there is no error.
export function unlessMissing(error) {
  if (error.status !== 404) throw error;
}

export async function call(method, path, { credential = token(), ...options } = {}) {
  try {
    if (!/^[ -~]+$/.test(credential)) throw new ApiError("that is not an API key or the admin token: it holds characters that neither has", { status: 401 });
    return await send(method, `v1/${path}`, { credential, ...options });
  } catch (error) {
    if (error.status === 401 && credential === token()) signOut(error.message);
    throw error;
  }
}
