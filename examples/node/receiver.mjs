// A hookd receiver: WEBHOOK_SECRET=whsec_... node receiver.mjs
import { createServer } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { Webhook } from 'standardwebhooks'

const { WEBHOOK_SECRET, HOST = '127.0.0.1', PORT = 3000 } = process.env
const MAX_BODY = 8 << 20
const REMEMBER = 100_000

const webhook = new Webhook(WEBHOOK_SECRET)
const seen = new Set() // in production, a unique column in your database

async function handle(event) {
  console.log(event.id, event.kind, event.commit?.uri ?? event.did)
}

const server = createServer(async (req, res) => {
  if (!(req.headers['content-length'] <= MAX_BODY)) return res.writeHead(413).end()
  let payload
  try {
    // The signature covers the bytes as sent, so nothing may parse them first.
    payload = webhook.verify(await buffer(req), req.headers)
  } catch {
    return res.writeHead(401).end('bad signature')
  }
  if (payload.type === 'challenge') return res.end(JSON.stringify({ challenge: payload.challenge }))

  try {
    for (const event of payload.events) {
      if (seen.has(event.id)) continue
      await handle(event)
      seen.add(event.id) // only now, so that a failed event is handled when it comes again
      if (seen.size > REMEMBER) seen.delete(seen.values().next().value)
    }
    res.writeHead(204).end()
  } catch (err) {
    console.error(err)
    res.writeHead(500).end() // hookd retries
  }
})
const urlHost = HOST.includes(':') ? `[${HOST}]` : HOST
server.listen(PORT, HOST, () => console.log(`listening on http://${urlHost}:${server.address().port}`))
