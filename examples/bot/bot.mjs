// A Bluesky bot that registers itself with hookd and answers every post that mentions it.
// ../README.md lists its settings.
import { createHash, scryptSync } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { Webhook } from 'standardwebhooks'

function setting(name, fallback) {
  const value = process.env[name]?.trim() || fallback
  if (!value) throw new Error(`set ${name}`)
  return value
}
const HANDLE = setting('BOT_HANDLE').replace(/^@/, '')
const PASSWORD = setting('BOT_PASSWORD')
const PDS = new URL(setting('BOT_PDS', 'https://bsky.social'))
const HOOKD = new URL(setting('HOOKD_URL'))
const HOST = setting('HOST', '127.0.0.1')
const POSTS = 'app.bsky.feed.post'
const PUT_RECORD = 'com.atproto.repo.putRecord'
const MAX_BODY = 8 << 20

// A failed call throws an error with the answer's `status` and `code`, and the seconds to wait if it named any.
async function call(method, url, token, body) {
  const res = await fetch(url, {
    method,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...(body && { 'content-type': 'application/json' }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  })
  if (res.ok) return res.json()
  const answer = await res.json().catch(() => null) // A proxy's error page is not JSON.
  const err = new Error(`${url.pathname}: HTTP ${res.status} ${answer?.message ?? answer?.error ?? ''}`)
  throw Object.assign(err, { url, status: res.status, code: answer?.error, wait: secondsToWait(res) })
}

// A PDS sends RateLimit-Reset with every answer, so it means a wait only on a 429.
function secondsToWait({ status, headers }) {
  const after = headers.get('retry-after')
  if (/^\d+$/.test(after)) return Number(after)
  const until = after ? Date.parse(after) : status === 429 ? headers.get('ratelimit-reset') * 1000 : 0
  return until > Date.now() ? Math.ceil((until - Date.now()) / 1000) : undefined
}

// The calls made at start wait for a server that is down or busy. Exiting would be worse, because each
// restart uses one of the account's few logins.
async function untilAnswered(attempt) {
  for (let wait = 1; ; wait = Math.min(2 * wait, 300)) {
    try {
      return await attempt()
    } catch (err) {
      if (err.status < 500 && err.status !== 429) throw err
      console.error(`${err.message}; trying again in ${err.wait ?? wait} s`)
      await sleep(1000 * (err.wait ?? wait))
    }
  }
}

// The account

const xrpc = (method) => new URL(`/xrpc/${method}`, PDS)
const logIn = () => call('POST', xrpc('com.atproto.server.createSession'), null, { identifier: HANDLE, password: PASSWORD })
let session = await untilAnswered(logIn)

async function asBot(method, url, body) {
  try {
    return await call(method, url, session.accessJwt, body)
  } catch (err) {
    if (err.status !== 401 && err.code !== 'ExpiredToken') throw err
    session = await logIn()
    return call(method, url, session.accessJwt, body)
  }
}

// Answering

// The filter also passes replies and quotes. Nothing checks a record's shape, so trust none of it.
const list = (value) => (Array.isArray(value) ? value : [])
const mentionsBot = (post) => list(post?.facets).some((facet) => list(facet?.features).some((f) => f?.did === session.did))

// A reply's key, in the form of a TID, comes from the event's id. So a repeated event rewrites the same
// reply, even after a restart, and the bot needs no database.
function replyKey(event) {
  const hash = createHash('sha256').update(event.id).digest()
  return '3' + Array.from(hash.subarray(0, 12), (byte) => '234567abcdefghijklmnopqrstuvwxyz'[byte % 32]).join('')
}

// hookd has verified the author's handle, so the bot looks nothing up. If the author's servers were too slow or the
// handle is not theirs, the event still comes.
function replyText({ context }) {
  const handle = context?.author?.handle ?? 'handle.invalid'
  return handle === 'handle.invalid' ? 'You called?' : `You called, ${handle}?`
}

async function handle(event) {
  if (!mentionsBot(event.commit?.record)) return
  const { uri, cid, record } = event.commit
  const parent = { uri, cid }
  await asBot('POST', xrpc(PUT_RECORD), {
    repo: session.did,
    collection: POSTS,
    rkey: replyKey(event),
    record: { $type: POSTS, text: replyText(event), reply: { root: record.reply?.root ?? parent, parent }, createdAt: event.time },
  })
  console.log('answered', uri)
}

// Receiving

// The secret must be the same at every start, or the bot would refuse what hookd signed before a restart, and
// two copies would refuse each other's requests. The password cannot be recovered from the default.
const secret = setting('WEBHOOK_SECRET', `whsec_${scryptSync(PASSWORD, `webhook secret of ${session.did}`, 32).toString('base64')}`)
const webhook = new Webhook(secret)

// hookd makes a dead letter of an event that is refused with 422 or 500 while others are accepted. That is
// right only if the PDS will never take the reply. After a 429 or a 503, hookd waits and keeps the event.
function statusFor(err) {
  const replyIsInvalid = ['InvalidRequest', 'InvalidRecord', 'PayloadTooLarge'].includes(err.code) && err.url.pathname.endsWith(PUT_RECORD)
  return replyIsInvalid ? 422 : err.status === 429 ? 429 : 503
}

const server = createServer(async (req, res) => {
  if (!(req.headers['content-length'] <= MAX_BODY)) return res.writeHead(413).end()
  let payload
  try {
    payload = webhook.verify(await buffer(req), req.headers)
  } catch {
    return res.writeHead(401).end('bad signature')
  }
  if (payload.type === 'challenge') return res.end(JSON.stringify({ challenge: payload.challenge }))
  try {
    for (const event of payload.events) await handle(event)
    res.writeHead(204).end()
  } catch (err) {
    console.error(err.message, err.cause ?? '')
    // hookd shows the message in the subscription's attempts.
    res.writeHead(statusFor(err), err.wait ? { 'retry-after': err.wait } : {}).end(err.message)
  }
})
await once(server.listen(setting('PORT', '3000'), HOST), 'listening')
// A wildcard is an address to listen on, but not one to connect to.
const host = { '0.0.0.0': '127.0.0.1', '::': '::1' }[HOST] ?? HOST
const address = `http://${host.includes(':') ? `[${host}]` : host}:${server.address().port}`
console.log('listening on', address)

// Registering. The PDS signs a token that is good for one call to one service, so hookd never sees
// the password. A PUT by name creates the subscription, or updates it at every later start.

async function register() {
  const service = await call('GET', new URL('/.well-known/did.json', HOOKD))
  // `${service.id}#hookd` is the newer form of aud, but a PDS from before May 2026 refuses it.
  const query = new URLSearchParams({ aud: service.id, lxm: 'dev.hookd.putSubscription' })
  const { token } = await asBot('GET', xrpc(`com.atproto.server.getServiceAuth?${query}`))
  return call('PUT', new URL('/v1/subscriptions/mention-bot', HOOKD), token, {
    url: setting('WEBHOOK_URL', address),
    secret,
    filters: [{ subjects: [session.did], collections: [POSTS], operations: ['create'] }],
    include: ['author'], // 'refs' would add the post that it answers, and 'links' its pictures.
    batch: { maxEvents: 10 }, // Each event costs a call to the PDS, and hookd waits 15 s for an answer.
  })
}
const subscription = await untilAnswered(register)
console.log('subscription', subscription.id, 'is', subscription.state, subscription.stateReason ?? '')
