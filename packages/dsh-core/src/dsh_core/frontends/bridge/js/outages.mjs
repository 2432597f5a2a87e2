// The turns of one session that ran without Python. They wait in a file until Python can store
// them, so the chat can tell of them at once, and a restart of DSH loses none.

import fs from 'node:fs'
import { fileURLToPath } from 'node:url'
import { writeRecord } from './status.mjs'

const FORMAT = 1

export class Outages {
  #path

  constructor(session) {
    const name = `${encodeURIComponent(session)}.json`
    this.#path = fileURLToPath(new URL('outages/', import.meta.url)) + name
  }

  /** One for each turn: `{turn, step, seq, time, reason, missed, en, zh}`. */
  read() {
    try {
      const { format, outages } = JSON.parse(fs.readFileSync(this.#path, 'utf8'))
      return format === FORMAT ? [...outages] : []
    } catch {
      return []
    }
  }

  /** `missedReply` adds this step to `missed`, the steps whose replies no plugin saw to the end. */
  note(place, reason, missedReply) {
    const outages = this.read()
    if (outages.at(-1)?.turn !== place.turn) {
      outages.push({ ...place, time: Date.now(), reason, missed: [] })
    }
    const outage = outages.at(-1)
    if (missedReply && !outage.missed.includes(place.step)) outage.missed.push(place.step)
    Object.assign(outage, wordsFor(outage))
    writeRecord(this.#path, { format: FORMAT, outages })
  }

  clear() {
    try {
      fs.rmSync(this.#path)
    } catch {
      // Being told twice is better than a session that cannot be opened.
    }
  }
}

/** They are worded here, because the page must be able to show them while Python is down. */
function wordsFor({ step, missed }) {
  const [first, last] = [missed[0], missed.at(-1)]
  if (!missed.length) {
    return { en: `Python stopped in step ${step}`, zh: `Python 在第 ${step} 步停止` }
  }
  if (first === last) {
    return {
      en: `Python stopped, so the reply in step ${first} was not repaired`,
      zh: `Python 已停止，第 ${first} 步的回复未经修复`,
    }
  }
  return {
    en: `Python stopped, so the replies in steps ${first} to ${last} were not repaired`,
    zh: `Python 已停止，第 ${first} 至 ${last} 步的回复未经修复`,
  }
}
