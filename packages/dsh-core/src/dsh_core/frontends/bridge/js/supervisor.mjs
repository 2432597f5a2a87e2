// Keeps a Python host available: starts one on demand, and tells it how the earlier ones ended.

import { readFileSync } from 'node:fs'
import { Child } from './child.mjs'
import { rememberedAsRequired } from './required.mjs'
import { HOME } from './status.mjs'
import { ignore } from './waiting.mjs'

const PROTOCOL = 2
const DEFAULT_SECONDS = { hookSeconds: 10, toolSeconds: 60, startSeconds: 20 }
const MAX_SECONDS = 86_400
const KEPT_DEATHS = 16
const STALLS_BEFORE_PAUSE = 3
const PAUSE_MINUTES = 5
const QUICK_RETRIES = 3
const RETRY_MS = 30_000

export class Supervisor {
  /** The newest host's tools, and what every session should be told: Chinese by English. */
  tools = []
  warnings = new Map()
  /** The names of the plugins without which nothing may go through. */
  required = rememberedAsRequired()
  /** Is told the reason when a child that was serving is gone. */
  onDeath = ignore
  #child
  #starting
  #ready = false
  #stopped = false
  #deaths = []
  #setAside = {}
  #stalls = 0
  #pausedUntil = 0
  /** Starts that have failed in a row. */
  #failed = { python: undefined, count: 0, at: 0 }

  constructor(config, status) {
    this.status = status
    this.seconds = { ...DEFAULT_SECONDS }
    for (const [key, value] of Object.entries(config ?? {})) {
      if (key in DEFAULT_SECONDS && value > 0 && value <= MAX_SECONDS) this.seconds[key] = +value
      else this.#warnOfConfig(`${key}: ${JSON.stringify(value)}`)
    }
  }

  get up() {
    return this.#ready && this.#child.alive
  }

  /** For the panel. Rejects if the host cannot start, fails or is late. */
  async call(method, params) {
    return (await this.start()).call(method, params, this.seconds.toolSeconds, true)
  }

  /** Resolves to a child that has loaded the plugins. */
  start() {
    if (this.#stopped) return Promise.reject(new Error('DSH is stopping'))
    if (this.up) return Promise.resolve(this.#child)
    return this.#starting ??= this.#launch().finally(() => { this.#starting = undefined })
  }

  async stop() {
    this.#stopped = true
    await this.#child?.stop()
  }

  warn(text, chinese) {
    if (!this.warnings.has(text)) this.status.problem(text)
    this.warnings.set(text, chinese)
  }

  #warnOfConfig(entry) {
    const keys = Object.keys(DEFAULT_SECONDS).join(', ')
    this.warn(
      `the row's config ${entry} is ignored; ${keys} take a number up to ${MAX_SECONDS}`,
      `已忽略该行的配置 ${entry}；${keys} 应为不大于 ${MAX_SECONDS} 的数`,
    )
  }

  async #launch() {
    if (Date.now() < this.#pausedUntil) throw new Error('the Python host is paused')
    this.#ready = false
    const python = this.#linkedPython()
    const count = this.#failed.python === python ? this.#failed.count : 0
    if (count >= QUICK_RETRIES && Date.now() < this.#failed.at + RETRY_MS) {
      throw new Error('the Python host does not start; run `dsh-plugins doctor`')
    }
    let child
    try {
      child = this.#child = new Child(python, HOME, (death) => this.#died(death))
      const params = {
        protocol: PROTOCOL,
        required: this.required,
        setAside: this.#setAside,
        deaths: this.#deaths,
      }
      this.#greeted(await child.call('hello', params, this.seconds.startSeconds))
      return child
    } catch (error) {
      this.#failed = { python, count: count + 1, at: Date.now() }
      if (child?.alive !== false) this.status.problem(error.message)
      if (child?.alive) await child.stop()
      throw error
    }
  }

  /** Read at every start, so that `link` also mends a DSH that is running. */
  #linkedPython() {
    try {
      return JSON.parse(readFileSync(new URL('link.json', import.meta.url), 'utf8')).python
    } catch (error) {
      this.status.problem(`the link cannot be read: ${error.message}`)
      throw error
    }
  }

  #greeted({ tools, setAside, required }) {
    for (const [plugin, reason] of Object.entries(setAside)) {
      if (Object.hasOwn(this.#setAside, plugin)) continue
      this.status.problem(`${plugin} is set aside: ${reason}`)
      this.#stalls = 0
    }
    this.tools = tools
    this.required = required
    this.#setAside = setAside
    this.#deaths = []
    this.#failed.count = 0
    this.#ready = true
    this.status.started()
  }

  #died(death) {
    this.#deaths = [...this.#deaths, death].slice(-KEPT_DEATHS)
    const lastLine = this.#ready || death.late ? '' : death.stderr.trim().split('\n').at(-1)
    this.status.problem(`the Python host stopped: ${death.reason}${lastLine && `: ${lastLine}`}`)
    if (this.#ready) this.onDeath(death.reason)
    // Stalls that no plugin can be blamed for would otherwise hold up every step.
    if (death.late && !this.required.length && ++this.#stalls >= STALLS_BEFORE_PAUSE) {
      this.#pausedUntil = Date.now() + PAUSE_MINUTES * 60_000
      this.status.problem(`the Python host keeps stalling, and rests for ${PAUSE_MINUTES} minutes`)
    }
  }
}
