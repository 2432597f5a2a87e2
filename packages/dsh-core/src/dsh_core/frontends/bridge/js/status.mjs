// What `dsh-plugins doctor` reads. JavaScript writes it, as it matters most when Python is broken.

import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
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

  constructor(profileContext) {
    const profile = profileContext?.name ?? 'unknown'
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
    const draft = `${this.#path}.${process.pid}`
    try {
      mkdirSync(dirname(this.#path), { recursive: true })
      writeFileSync(draft, JSON.stringify(this.#record))
      renameSync(draft, this.#path)
    } catch {
      // A full or read-only disk costs `doctor` its record, and the agent nothing.
    }
  }
}

function now() {
  return Date.now() / 1000
}

function dshVersion(profileContext) {
  try {
    return JSON.parse(readFileSync(profileContext.installAnchor, 'utf8')).version ?? null
  } catch {
    return null
  }
}
