// Plays the part of a serverless host for examples/fetch/handler.mjs.
import { createServer } from 'node:http'
import handler from '../../../examples/fetch/handler.mjs'

const store = new Map()
const env = { ...process.env, SEEN: { get: async (key) => store.get(key), put: async (key, value) => store.set(key, value) } }

const server = createServer(async (req, res) => {
  const request = new Request(`http://localhost${req.url}`, { method: req.method, headers: req.headers, body: req, duplex: 'half' })
  const response = await handler.fetch(request, env)
  res.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text())
})
const host = env.HOST.includes(':') ? `[${env.HOST}]` : env.HOST
server.listen(0, env.HOST, () => console.log(`listening on http://${host}:${server.address().port}`))
