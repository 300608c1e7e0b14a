import { execFileSync } from 'node:child_process'
import { globSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

// Starts a throw-away PostgreSQL that lasts until this process exits, and returns its URL.
// It listens on a Unix socket only.
export function startPostgres() {
  const home = mkdtempSync(join(tmpdir(), 'hookd-pg-'))
  const asRoot = process.getuid() === 0 // which PostgreSQL will not run as
  if (asRoot) execFileSync('chown', ['postgres', home])

  const [debian] = globSync('/usr/lib/postgresql/*/bin/pg_ctl') // Debian keeps it off PATH
  const [command, ...prefix] = [...(asRoot ? ['runuser', '-u', 'postgres', '--'] : []), debian ?? 'pg_ctl']
  const control = (...args) => execFileSync(command, [...prefix, '--pgdata', join(home, 'data'), ...args], { cwd: home })

  control('init', '--options', '--username=hookd --auth=trust --encoding=UTF8 --no-locale --no-sync')
  control('start', '--log', join(home, 'log'), '--options', `-c listen_addresses= -c unix_socket_directories=${home} -c fsync=off`)
  process.on('exit', () => {
    control('stop', '--mode', 'immediate')
    rmSync(home, { recursive: true })
  })
  return `postgresql://hookd@${encodeURIComponent(home)}/postgres`
}
