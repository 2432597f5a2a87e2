// Stands in for a release whose requests lack what the bridge knows a step by.

export function apply(ctx) {
  ctx.on('llm/stream', (options, next) => {
    if (options.purpose || !options.sessionId) return next()
    return ctx.get('llm').stream({ ...options, sessionId: undefined })
  }, { prepend: true })
}
