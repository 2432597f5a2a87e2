// One Python process. It takes a JSON line per call and answers each with one.
// Calls are served in order, except those marked `aside`, which get a thread each.

import { spawn } from 'node:child_process'
import { ignore } from './waiting.mjs'

const GREETING = 'dsh-plugins bridge'
const LAST_WORDS_CHARS = 32_000
const EXIT_MS = 800
const WATCHDOG_FIRED = /Timeout \([\d:.]+\)!\r?\nThread /

export class Child {
  alive = true
  #process
  #onDeath
  #calls = new Map()
  #lastId = 0
  #greeted = false
  #partial = ''
  #lastWords = ''
  #gone

  /** `onDeath({reason, late, stderr})` runs once, before the waiting calls reject. */
  constructor(python, home, onDeath) {
    this.#onDeath = onDeath
    // With -P and this directory, no file of the user's project can stand in for a module.
    const child = this.#process = spawn(python, ['-P', '-m', 'dsh_core.frontends.bridge'], {
      cwd: home,
      env: { ...process.env, DSH_PLUGINS_HOME: home },
      windowsHide: true,
    })
    this.#gone = new Promise((resolve) => child.on('exit', resolve).on('error', resolve))
    child.on('error', (error) => this.#die(`${python} could not be started (${error.code})`))
    child.on('exit', (code, signal) => {
      const die = () => this.#die(`it exited with ${signal ?? `code ${code}`}`)
      // Its last output may still be on the way, but a grandchild can hold the pipes for ever.
      child.on('close', die)
      setTimeout(die, 250).unref()
    })
    child.stdin.on('error', ignore)
    child.stdout.on('error', ignore).setEncoding('utf8').on('data', (text) => this.#read(text))
    child.stderr.on('error', ignore).setEncoding('utf8').on('data', (text) => {
      this.#lastWords = (this.#lastWords + text).slice(-LAST_WORDS_CHARS)
      console.error('%s', text.trimEnd())
    })
  }

  /** `seconds` count from when the child turns to this call. */
  call(method, params, seconds, aside = false) {
    return new Promise((resolve, reject) => {
      if (!this.alive) throw new Error('the Python host is not running')
      const id = ++this.#lastId
      this.#process.stdin.write(`${JSON.stringify({ id, method, params, seconds, aside })}\n`)
      this.#calls.set(id, { resolve, reject, seconds, aside })
      this.#watch()
    })
  }

  /** Let it finish its calls and save, but not for long. */
  async stop() {
    this.#onDeath = ignore
    this.#process.stdin.end()
    const timer = setTimeout(() => this.#die('DSH is stopping'), EXIT_MS)
    await this.#gone
    clearTimeout(timer)
  }

  #read(text) {
    const lines = text.split('\n')
    lines[0] = this.#partial + lines[0]
    this.#partial = lines.pop()
    for (const line of lines) {
      // Python's start-up files can print before the host has made the pipe its own.
      if (this.#greeted) this.#answer(line)
      else this.#greeted = line === GREETING
    }
  }

  #answer(line) {
    try {
      const { id, result, error } = JSON.parse(line)
      const call = this.#calls.get(id)
      clearTimeout(call.timer)
      this.#calls.delete(id)
      if (error === undefined) call.resolve(result)
      else call.reject(new Error(error))
      this.#watch()
    } catch {
      this.#die('it broke the protocol')
    }
  }

  #watch() {
    for (const [id, call] of this.#calls) {
      call.began ??= performance.now()
      // The child's watchdog fires first and says where it hung. This is for when it cannot.
      call.timer ??= setTimeout(() => setImmediate(() => {
        if (this.#calls.has(id)) this.#die('it was stopped')
      }), call.seconds * 1250 + 2000)
      if (!call.aside) break
    }
  }

  #die(how) {
    if (!this.alive) return
    this.alive = false
    this.#process.kill('SIGKILL')
    const calls = [...this.#calls.values()]
    this.#calls.clear()
    const overdue = calls.find(({ began, seconds }) => performance.now() - began >= seconds * 1000)
    // When DSH is busy, our clock for a call starts later than the child's.
    const late = overdue ?? (WATCHDOG_FIRED.test(this.#lastWords) && calls[0])
    const reason = late ? `it gave no answer in ${late.seconds} s` : how
    this.#onDeath({ reason, late: Boolean(late), stderr: this.#lastWords })
    for (const { timer, reject } of calls) {
      clearTimeout(timer)
      reject(new Error(`the Python host stopped: ${reason}`))
    }
  }
}
