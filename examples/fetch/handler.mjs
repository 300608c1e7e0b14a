// A hookd receiver for hosts that call a fetch handler: a Request in, a Response out.
// env.WEBHOOK_SECRET is the subscription's secret. env.SEEN is a store with get and put, such as a
// Workers KV namespace: a function's own memory does not last from one request to the next.
import { Webhook } from 'standardwebhooks'

const REMEMBER_SECONDS = 72 * 3600 // hookd's default retention

async function handle(event) {
  console.log(event.id, event.kind, event.commit?.uri ?? event.did)
}

export default {
  async fetch(request, env) {
    const webhook = new Webhook(env.WEBHOOK_SECRET)
    let payload
    try {
      // The signature covers the bytes as sent, so don't call request.json().
      payload = webhook.verify(new Uint8Array(await request.arrayBuffer()), Object.fromEntries(request.headers))
    } catch {
      return new Response('bad signature', { status: 401 })
    }
    if (payload.type === 'challenge') return Response.json({ challenge: payload.challenge })

    // Finish before answering: the host may stop the function as soon as it has.
    // If this throws, the host answers 500 and hookd retries.
    for (const event of payload.events) {
      if (await env.SEEN.get(event.id)) continue
      await handle(event)
      await env.SEEN.put(event.id, '1', { expirationTtl: REMEMBER_SECONDS })
    }
    return new Response(null, { status: 204 })
  },
}
