// node servers.mjs DATA_FOLDER ADMIN_PASSWORD
//
// Runs a PLC directory, the reference PDS and an Ozone labeler on loopback. Prints "ready" and their
// addresses as JSON, and exits on a signal or when its standard input closes.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { Secp256k1Keypair } from '@atproto/crypto'
import { Database, OzoneService, envToCfg, envToSecrets } from '@atproto/ozone'
import { PDS } from '@atproto/pds'
import plcClient from '@did-plc/lib'
import plcServer from '@did-plc/server'
import { startPostgres } from './postgres.mjs'

const [dataDirectory, adminPassword] = process.argv.slice(2)
const exit = () => process.exit()
process.on('SIGINT', exit).on('SIGTERM', exit)
process.stdin.on('end', exit).resume()

// Each server must know its URL before it starts, and left alone would listen on every interface.
// So its socket is bound here first, and handed over.
async function bind() {
  const socket = createServer()
  await once(socket.listen(0, '127.0.0.1'), 'listening')
  const { port } = socket.address()
  const serve = (service) => {
    const { listen } = service.app
    service.app.listen = () => listen.call(service.app, socket)
    return service.start()
  }
  return { port, url: `http://localhost:${port}`, serve }
}

const [plc, pds, ozone] = await Promise.all([bind(), bind(), bind()])
const [rotationKey, labelKey] = [randomBytes(32).toString('hex'), randomBytes(32).toString('hex')]

await plc.serve(plcServer.PlcServer.create({ db: plcServer.Database.mock() }))

// No AppView, relay or mail server is named, so the PDS calls nothing but the directory.
await pds.serve(
  await PDS.fromEnv({
    devMode: true,
    hostname: 'localhost',
    port: pds.port,
    didPlcUrl: plc.url,
    serviceHandleDomains: ['.test'],
    inviteRequired: false,
    dataDirectory,
    blobstoreDiskLocation: join(dataDirectory, 'blobs'),
    adminPassword,
    jwtSecret: randomBytes(32).toString('hex'),
    plcRotationKeyK256PrivateKeyHex: rotationKey,
  }),
)

// As on the real network, the labeler is an ordinary account whose DID document gains a key and a service.
const labelerHandle = 'ozone-labels.test'
const created = await fetch(`${pds.url}/xrpc/com.atproto.server.createAccount`, {
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ handle: labelerHandle, email: `admin@${labelerHandle}`, password: adminPassword }),
})
if (!created.ok) throw new Error(await created.text())
const { did: labeler } = await created.json()
const labelDidKey = (await Secp256k1Keypair.import(labelKey)).did()
await new plcClient.Client(plc.url).updateData(labeler, await Secp256k1Keypair.import(rotationKey), (last) => ({
  ...last,
  verificationMethods: { ...last.verificationMethods, atproto_label: labelDidKey },
  services: { ...last.services, atproto_labeler: { type: 'AtprotoLabeler', endpoint: ozone.url } },
}))

const settings = {
  devMode: true,
  port: ozone.port,
  publicUrl: ozone.url,
  serverDid: labeler,
  signingKeyHex: labelKey,
  didPlcUrl: plc.url,
  dbPostgresUrl: startPostgres(),
  appviewUrl: pds.url, // required, though labelling works when it answers only with errors
  appviewDid: 'did:web:localhost',
  adminPassword,
  adminDids: [],
  moderatorDids: [],
  triageDids: [],
}
const schema = new Database({ url: settings.dbPostgresUrl })
await schema.migrateToLatestOrThrow()
await schema.close()
await ozone.serve(await OzoneService.create(envToCfg(settings), envToSecrets(settings)))

console.log('ready', JSON.stringify({ plc: plc.url, pds: pds.url, ozone: ozone.url, labeler, labelerHandle }))
