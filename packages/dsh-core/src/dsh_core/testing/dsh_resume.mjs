// Resumes sessions for `StockDsh` in a DSH whose SDK can only begin them.

export const inject = ['agents']

/** `stored` are the ids to resume. The prompt `loadOnly` loads its session and takes no step. */
export function apply(ctx, { stored, loadOnly }) {
  const registry = Object.getPrototypeOf(ctx.agents)
  const { create } = registry
  registry.create = function (options) {
    if (!stored.includes(options.sessionId)) return create.call(this, options)
    return this.resume({ resumeSessionId: options.sessionId, agentOptions: options.agentOptions })
  }
  ctx.on('agent/pre-step', ({ messages }, next) => {
    return messages[0]?.content[0].text === loadOnly ? { kind: 'reject' } : next()
  }, { prepend: true })
}
