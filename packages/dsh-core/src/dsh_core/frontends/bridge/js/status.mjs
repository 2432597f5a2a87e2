// What `dsh-plugins doctor` reads. JavaScript writes it, as it matters most when Python is broken.

import fs from 'node:fs'
import { homedir } from 'node:os'
import { dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'

const FORMAT = 1
const KEPT_PROBLEMS = 10

/** The plugins' home: as the environment says, or else the one that `link` copied us into. */
export const HOME = resolve(
  process.env.DSH_PLUGINS_HOME?.replace(/^~(?=$|[\\/])/, () => homedir()) ||
    fileURLToPath(new URL('..', import.meta.url)),
)

export class Status {
  #path
  #record

  constructor(ctx) {
    const profileContext = ctx.get('profileContext')
    const profile = profileContext?.name ?? profileInCommandLine() ?? 'unknown'
    const name = `loads/${encodeURIComponent(profile)}.json`
    this.#path = join(fileURLToPath(new URL('.', import.meta.url)), name)
    const dsh = dshVersion(profileContext)
    this.#record = { format: FORMAT, profile, dsh, loaded: now(), started: null, problems: [] }
    this.#write()
  }

  started() {
    this.#record.started = now()
    this.#write()
  }

  /** `doctor` takes a later turn in DSH's logs for one that ran without the bridge. */
  turnBegan(milliseconds) {
    this.#record.lastTurn = milliseconds / 1000
    this.#write()
  }

  /** A step ran without the plugins. */
  missedStep(reason) {
    this.#record.missed ??= {}
    this.#record.missed[reason] = (this.#record.missed[reason] ?? 0) + 1
    this.#write()
  }

  problem(text) {
    const others = this.#record.problems.filter((problem) => problem.text !== text)
    if (others.length === this.#record.problems.length) console.error('dsh-plugins: %s', text)
    this.#record.problems = [...others, { time: now(), text }].slice(-KEPT_PROBLEMS)
    this.#write()
  }

  /** Headless DSH prints only the reply, and no one is there to read its log. */
  notice(text) {
    if (this.#record.profile === 'headless') console.error('\ndsh-plugins: %s', text)
  }

  #write() {
    writeRecord(this.#path, this.#record)
  }
}

/** All at once. A full or read-only disk costs the record, and the agent nothing. */
export function writeRecord(path, record) {
  const draft = `${path}.${process.pid}`
  try {
    fs.mkdirSync(dirname(path), { recursive: true })
    fs.writeFileSync(draft, JSON.stringify(record))
    fs.renameSync(draft, path)
  } catch {}
}

function now() {
  return Date.now() / 1000
}

/** An older DSH has no service that names the profile. */
function profileInCommandLine() {
  const words = process.argv.slice(2).flatMap((word) => word.split(/(?<=^--profile)=/))
  if (words[0] === 'web') return 'web'
  return words.includes('--profile') ? words[words.indexOf('--profile') + 1] : undefined
}

/** Only for people to read. Nothing that the bridge does depends on it. */
function dshVersion(profileContext) {
  try {
    const manifest = profileContext?.installAnchor ?? manifestNear(process.argv[1])
    return JSON.parse(fs.readFileSync(manifest, 'utf8')).version ?? null
  } catch {
    return null
  }
}

/** The script that was started stands either beside DSH's package or inside it. */
function manifestNear(started) {
  // npm starts it through a link. Inside an executable, `realpath` fails.
  const script = fs.lstatSync(started).isSymbolicLink() ? fs.realpathSync(started) : started
  const beside = join(dirname(script), 'node_modules/@deepseek-ai/dsh/package.json')
  return fs.existsSync(beside) ? beside : join(dirname(script), '../package.json')
}
