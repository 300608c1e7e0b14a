// Names the account that is signed in.

import { account } from "./session.js";

// Is undefined with a key or the admin token.
export function ownName() {
  const { did, handle } = account() ?? {};
  return handle && handle !== "handle.invalid" ? handle : did;
}
