// Describes each request to the child by how it differs from the one before, and applies the edits.
// `requests.py` is the other end.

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

  /** The child's answer, with any `changes` to the options, and what is `shortened` for good. */
  async rewrite(options, ask) {
    const given = this.#messagesOf(options)
    const tools = options.tools ?? []
    const last = this.#last
    this.#last = NOTHING // A request that overlaps this one cannot build on either.
    let keep = 0
    // Logged messages are frozen, so the same object is the same message.
    while (keep < given.length && given[keep] === last.given[keep]) keep++
    const answer = await ask({
      route: { provider: options.provider, model: options.model },
      purpose: options.purpose ?? 'step',
      tools: sameTools(tools, last.tools) ? undefined : tools,
      keep,
      added: given.slice(keep).map((message) => this.#seqs.get(message) ?? message),
    })
    if ('stop' in answer) return answer
    const added = answer.added.map((item) => {
      if (Array.isArray(item)) return last.edited[item[0]]
      return typeof item === 'number' ? given[item] : item
    })
    const edited = last.edited.slice(0, answer.keep).concat(added)
    this.#last = { given, edited, tools }
    const same = edited.length === given.length && edited.every((one, at) => one === given[at])
    if (same && !answer.tools) return answer
    const changes = { ...messageOptions(edited, options), ...toolOptions(answer.tools, tools) }
    const ids = new Set(answer.kept)
    const shortened = ids.size ? edited.filter(({ id }) => ids.has(id)) : []
    return { ...answer, changes, shortened }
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

function messageOptions(edited, options) {
  if (!options.system) return { messages: [...edited] }
  if (edited[0].role !== 'system') return { system: undefined, messages: [...edited] }
  const system = edited[0].content.map((block) => block.text).join('')
  return { system, messages: edited.slice(1) }
}

function toolOptions(edited, given) {
  if (!edited) return {}
  const tools = edited.map((tool) => given.find(({ name }) => name === tool) ?? tool)
  // With the session's tool history, DSH would declare the tools from that.
  return { tools: tools.length ? tools : undefined, toolHistory: undefined }
}

function sameTools(tools, earlier) {
  return tools === earlier || JSON.stringify(tools) === JSON.stringify(earlier)
}
