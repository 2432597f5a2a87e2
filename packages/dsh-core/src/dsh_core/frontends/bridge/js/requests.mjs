// Describes each request to the child by how it differs from the one before, and applies the edits.

const NOTHING = { given: [], edited: [], tools: undefined }
const SYSTEM_SOURCE = { kind: 'system-prompt' }

export class Requests {
  #seqs = new WeakMap()
  #last = NOTHING
  #system

  /** The child has this event, so its seq can stand for its message. */
  note(event) {
    const message = event.type === 'user/message' ? event.data : event.data?.message
    if (event.surfaceOp && message) this.#seqs.set(message, event.seq)
  }

  /** The options that the plugins changed, or undefined if they changed none. */
  async rewrite(options, ask) {
    const given = this.#messagesOf(options)
    const tools = options.tools ?? []
    const last = this.#last
    this.#last = NOTHING // A request that overlaps this one cannot build on either.
    let keep = 0
    // Logged messages are frozen, so the same object is the same message.
    while (keep < given.length && given[keep] === last.given[keep]) keep++
    const added = given.slice(keep)
    const edits = await ask({
      route: { provider: options.provider, model: options.model },
      purpose: options.purpose ?? 'step',
      tools: sameTools(tools, last.tools) ? undefined : tools,
      keep,
      added: added.map((message) => this.#seqs.get(message) ?? message),
    })
    const edited = last.edited.slice(0, keep).concat(added)
    for (const [at, edit] of edits) edited[at] = edit ? { ...given[at], ...edit } : given[at]
    this.#last = { given, edited, tools }
    if (edited.every((message, at) => message === given[at])) return undefined
    if (!options.system) return { messages: [...edited] }
    return { system: edited[0].content.map((block) => block.text).join(''), messages: edited.slice(1) }
  }

  /** An older DSH keeps the system prompt apart. Plugins always find it among the messages. */
  #messagesOf({ system, messages }) {
    if (!system) return [...messages]
    if (this.#system?.content[0].text !== system) {
      const content = [{ type: 'text', text: system }]
      this.#system = { id: crypto.randomUUID(), role: 'system', content, source: SYSTEM_SOURCE }
    }
    return [this.#system, ...messages]
  }
}

function sameTools(tools, earlier) {
  return tools === earlier || JSON.stringify(tools) === JSON.stringify(earlier)
}
