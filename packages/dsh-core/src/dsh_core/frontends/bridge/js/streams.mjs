// Passes DSH's requests to the model, and their replies, through the plugins.

import { ReadAhead, relay } from './relay.mjs'
import { unless } from './waiting.mjs'

/** The code of the failures that we report in place of the provider. They are never retried. */
const STOPPED = 'STOPPED_BY_PLUGIN'
const RETRY = { kind: 'retry' }
const OUTERMOST = { prepend: true }

export function serveStreams(ctx, sessions, status) {
  const copies = new WeakSet()

  /** DSH's request is frozen and `next` takes no other, so a changed copy goes round again. */
  function send(options, changes, next) {
    if (!changes && next) return next()
    const copy = { ...options, ...changes }
    copies.add(copy)
    return ctx.get('llm').stream(copy)
  }

  async function prepare(options, client) {
    if (client.blocked) return {}
    const asked = client.request(options).catch((error) => ({ error }))
    const prepared = await unless(options.signal, asked)
    options.signal?.throwIfAborted()
    return prepared ?? {}
  }

  async function* step(options, next, client) {
    client.requestSeen = true
    const { changes, feed, stop, error } = await prepare(options, client)
    if (client.blocked) return yield failure(client.blocked)
    if (stop !== undefined) return yield* textReply(stop)
    client.streaming = true
    try {
      if (!feed) {
        status.missedStep('the Python host was down')
        client.lostPython(error?.message, true)
        return yield* next()
      }
      const source = new ReadAhead(send(options, changes, next))
      client.source = source
      const instead = () => client.blocked && failure(client.blocked)
      for await (const chunks of relay(source, feed, options.signal, instead)) {
        for (const chunk of chunks) yield chunk
      }
    } finally {
      client.streaming = false
    }
  }

  /** DSH has no hook for a summary that is refused, so the attempts are made here. */
  async function* summary(options, next, client) {
    const { changes, stop } = await prepare(options, client)
    const reason = client.blocked ?? stop
    if (reason !== undefined) return yield failure(reason)
    const chunks = await Array.fromAsync(send(options, changes, next))
    const refusal = chunks.at(-1)?.reason?.failure
    const again = refusal && await unless(options.signal, client.refused('compaction', refusal))
    yield* again ? summary(options, undefined, client) : chunks
  }

  ctx.on('agent/request', ({ agent, signal }, next) => {
    const client = sessions.of(agent.session)
    client.stepSignal = signal
    client.requestSeen = false
    return next()
  }, OUTERMOST)

  ctx.on('llm/stream', (options, next) => {
    const session = !copies.has(options) && ctx.get('sessions').get(options.sessionId)
    if (!session) return next()
    const client = sessions.of(session)
    if (options.purpose === 'compaction') return summary(options, next, client)
    return isStep(options, client) ? step(options, next, client) : next()
  })

  ctx.on('agent/request-error', async ({ agent, failure, signal }, next) => {
    if (failure.code === STOPPED) return undefined
    const client = sessions.of(agent.session)
    if (await unless(signal, client.refused('step', failure))) return RETRY
    const action = await next()
    if (action?.kind === 'retry') return action
    // Headless DSH exits as the turn ends, so a failed reply's notices are fetched before that.
    return await unless(signal, client.giveUp(failure)) ? RETRY : action
  }, OUTERMOST)

  // A call that we left ends at its next chunk. Only the turn's signal reaches a silent one.
  ctx.on('session/event', (session, event) => {
    if (event.type !== 'turn/end') return
    const client = sessions.of(session)
    const open = client.source && !client.source.done
    client.source = undefined
    const cause = { kind: 'hook', reason: 'a plugin ended the reply' }
    if (open) ctx.get('agents').get(session.id)?.cancel(cause, { keepInbox: true })
  })
}

/** Other plugins also call the model for a session, and may send a copy of a step round again. */
function isStep(options, client) {
  if (options.purpose || !client.stepSignal || client.streaming) return false
  return options.signal === client.stepSignal || Boolean(options.toolHistory)
}

/** Every profile shows a reply to the person, and some show nothing else. */
function textReply(text) {
  return [
    { type: 'block-start', index: 0, blockType: 'text' },
    { type: 'text-delta', index: 0, text },
    { type: 'block-end', index: 0, block: { type: 'text', text } },
    { type: 'finish', reason: { kind: 'stop' } },
  ]
}

/** DSH keeps nothing of an attempt that ends in this, and runs none of its calls. */
function failure(message) {
  return { type: 'finish', reason: { kind: 'error', failure: { message, code: STOPPED } } }
}
