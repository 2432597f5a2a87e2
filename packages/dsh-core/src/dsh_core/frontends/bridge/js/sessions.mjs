// Decides which sessions the child keeps in memory.

import { SessionClient } from './session-client.mjs'

const IDLE_SESSIONS = 8

export class Sessions {
  #bridge
  #all = new WeakMap()
  /** Those that the child holds in memory, the least recently used first. */
  #open = new Set()

  constructor(bridge) {
    this.#bridge = bridge
    bridge.onDeath = (reason) => this.#open.forEach((client) => client.lostPython(reason))
  }

  /** The client for one of DSH's sessions. */
  of(session) {
    if (!this.#all.has(session)) {
      const used = (client) => this.#used(client)
      this.#all.set(session, new SessionClient(session, this.#bridge, used))
    }
    return this.#all.get(session)
  }

  close(session) {
    if (this.#all.has(session)) this.#close(this.#all.get(session))
  }

  closeAll() {
    for (const client of this.#open) this.#close(client)
  }

  #used(client) {
    this.#open.delete(client)
    this.#open.add(client)
    if (this.#open.size <= IDLE_SESSIONS) return
    const idle = [...this.#open].filter((other) => other !== client && !other.inTurn)
    for (const other of idle.slice(0, -IDLE_SESSIONS)) this.#close(other)
  }

  #close(client) {
    this.#open.delete(client)
    client.close()
  }
}
