// A Bluesky bot that registers itself with hookd and answers every post that mentions it.
// ../README.md lists its settings.
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { Webhook } from 'standardwebhooks'

function setting(name, fallback) {
  const value = process.env[name]?.trim() || fallback
  if (!value) throw new Error(`set ${name}`)
  return value
}
const HANDLE = setting('BOT_HANDLE').replace(/^@/, '')
const PASSWORD = setting('BOT_PASSWORD')
const PDS = setting('BOT_PDS', 'https://bsky.social')
const HOOKD = setting('HOOKD_URL')
const HOST = setting('HOST', '127.0.0.1')
const POSTS = 'app.bsky.feed.post'
const MAX_BODY = 8 << 20

async function call(method, url, token, body) {
  const res = await fetch(url, {
    method,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...(body && { 'content-type': 'application/json' }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(10_000),
  })
  const answer = await res.json()
  if (!res.ok) throw new Error(`${url.pathname}: ${answer.message}`, { cause: answer.error })
  return answer
}

// The account

const xrpc = (method) => new URL(`/xrpc/${method}`, PDS)
const logIn = () => call('POST', xrpc('com.atproto.server.createSession'), null, { identifier: HANDLE, password: PASSWORD })
let session = await logIn()

async function asBot(method, url, body) {
  try {
    return await call(method, url, session.accessJwt, body)
  } catch (err) {
    if (err.cause !== 'ExpiredToken') throw err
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

async function handle(event) {
  if (!mentionsBot(event.commit?.record)) return
  const { uri, cid, record } = event.commit
  const parent = { uri, cid }
  await asBot('POST', xrpc('com.atproto.repo.putRecord'), {
    repo: session.did,
    collection: POSTS,
    rkey: replyKey(event),
    record: { $type: POSTS, text: 'You called?', reply: { root: record.reply?.root ?? parent, parent }, createdAt: event.time },
  })
  console.log('answered', uri)
}

// Receiving

const secret = `whsec_${randomBytes(32).toString('base64')}`
const webhook = new Webhook(secret)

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
    console.error(err)
    res.writeHead(500).end(err.message) // hookd retries, and shows this in the subscription's attempts
  }
})
await once(server.listen(setting('PORT', '3000'), HOST), 'listening')
const address = `http://${HOST}:${server.address().port}`
console.log('listening on', address)

// Registering. The PDS signs a token that is good for one call to one service, so hookd never sees
// the password. A PUT by name creates the subscription, or updates it at every later start.

const service = await call('GET', new URL('/.well-known/did.json', HOOKD))
const query = new URLSearchParams({ aud: service.id, lxm: 'dev.hookd.putSubscription' })
const { token } = await asBot('GET', xrpc(`com.atproto.server.getServiceAuth?${query}`))
const subscription = await call('PUT', new URL('/v1/subscriptions/mention-bot', HOOKD), token, {
  url: setting('WEBHOOK_URL', address),
  secret,
  filters: [{ subjects: [session.did], collections: [POSTS], operations: ['create'] }],
  batch: { maxEvents: 10 }, // each costs a call to the PDS, and hookd waits 15 s for an answer
})
console.log('subscription', subscription.id, 'is', subscription.state, subscription.stateReason ?? '')
