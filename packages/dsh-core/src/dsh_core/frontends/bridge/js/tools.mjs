// Offers the plugins' tools to the model.

import { unless } from './waiting.mjs'

const OUTPUT = { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] }

export class Tools {
  #ctx
  #bridge
  #sessions
  #seen = new Set()
  #registered = new Map()

  constructor(ctx, bridge, sessions) {
    this.#ctx = ctx
    this.#bridge = bridge
    this.#sessions = sessions
  }

  get count() {
    return this.#registered.size
  }

  /**
   * Not done at load: of two tools with one name the later fails, and takes its plugin with it.
   * Once there is an agent, DSH's own tools are all in place.
   */
  async register(agent) {
    await this.#bridge.start()
    const registry = this.#ctx.get('tools')
    for (const schema of this.#bridge.tools) {
      if (this.#seen.has(schema.name)) continue
      this.#seen.add(schema.name)
      const execute = (args, exec) => this.#execute(schema.name, args, exec)
      try {
        if (registry.get(schema.name, agent)) throw new Error('DSH has a tool of that name')
        registry.register({ ...schema, output: OUTPUT, execute })
        this.#registered.set(schema.name, execute)
      } catch (error) {
        this.#bridge.warn(
          `the tool ${schema.name} is not offered: ${error.message}`,
          `未提供工具 ${schema.name}：${error.message}`,
        )
      }
    }
  }

  /** The names that stand for our tools. A preset's tool hides ours of the same name. */
  namesFor(agent) {
    const registry = this.#ctx.get('tools')
    const isOurs = (name) => registry.get(name, agent)?.execute === this.#registered.get(name)
    return [...this.#registered.keys()].filter(isOurs)
  }

  async #execute(name, args, { agent, signal }) {
    if (!agent) throw new Error(`${name} works only inside a session`)
    const asked = this.#sessions.of(agent.session)
      .ask('tool', { name, arguments: args }, this.#bridge.seconds.toolSeconds)
      .catch((error) => ({ text: `${name} failed: ${error.message}`, isError: true }))
    const result = await unless(signal, asked)
    signal?.throwIfAborted()
    if (result.isError) throw new Error(result.text)
    return result.text
  }
}
