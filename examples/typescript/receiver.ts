// A hookd receiver, typed by openapi.yaml: WEBHOOK_SECRET=whsec_... node receiver.ts
// `npm run types` generates hookd.d.ts.
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'
import { Webhook } from 'standardwebhooks'
import type { components } from './hookd.d.ts'

type Schemas = components['schemas']

const { WEBHOOK_SECRET = '', HOST = '127.0.0.1', PORT = '3000' } = process.env
const MAX_BODY = 8 << 20
const REMEMBER = 100_000

const webhook = new Webhook(WEBHOOK_SECRET)
const seen = new Set<string>() // in production, a unique column in your database

// Each case knows which object the event holds, and the compiler reports a kind that has no case.
function describe(event: Schemas['Event']): string {
  switch (event.kind) {
    case 'commit':
      return event.commit.uri
    case 'identity':
      return `${event.did} is ${event.identity.handle}`
    case 'account':
      return `${event.did} is ${event.account.status ?? 'active'}`
    case 'sync':
      return `${event.did} was reset at ${event.sync.rev}`
    case 'label':
      return `${event.label.uri} ${event.label.neg ? 'lost' : 'got'} ${event.label.val}`
    case 'member':
      return `${event.did} ${event.member.active ? 'joined' : 'left'} ${event.member.set}`
    case 'gap':
      return `${event.gap.reason}, until ${event.gap.to}`
  }
}

async function handle(event: Schemas['Event']) {
  console.log(event.id, event.kind, describe(event))
  // A record is whatever its author wrote, so its fields are unknown until they are checked.
  const text = event.commit?.record?.text
  if (typeof text === 'string') console.log(' ', JSON.stringify(text.slice(0, 80)))
}

const server = createServer(async (req, res) => {
  if (!(Number(req.headers['content-length']) <= MAX_BODY)) return res.writeHead(413).end()
  let payload: Schemas['Webhook']
  try {
    // The signature covers the bytes as sent, so nothing may parse them first.
    payload = webhook.verify(await buffer(req), req.headers as Record<string, string>) as Schemas['Webhook']
  } catch {
    return res.writeHead(401).end('bad signature')
  }
  if (payload.type === 'challenge') {
    return res.end(JSON.stringify({ challenge: payload.challenge } satisfies Schemas['ChallengeAnswer']))
  }

  try {
    for (const event of payload.events) {
      if (seen.has(event.id)) continue
      await handle(event)
      seen.add(event.id) // only now, so that a failed event is handled when it comes again
      if (seen.size > REMEMBER) seen.delete(seen.values().next().value!)
    }
    res.writeHead(204).end()
  } catch (err) {
    console.error(err)
    res.writeHead(500).end() // hookd retries
  }
})
const urlHost = HOST.includes(':') ? `[${HOST}]` : HOST
server.listen(Number(PORT), HOST, () => console.log(`listening on http://${urlHost}:${(server.address() as AddressInfo).port}`))
