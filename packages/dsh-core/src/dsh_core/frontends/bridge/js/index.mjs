// The DSH plugin. It hands DSH's hooks to the Python host and decides nothing itself.
// Whatever goes wrong on the Python side, each hook ends as if the bridge were absent.

import { Sessions } from './sessions.mjs'
import { relay } from './relay.mjs'
import { Status } from './status.mjs'
import { Supervisor } from './supervisor.mjs'
import { Tools } from './tools.mjs'
import { ignore, unless } from './waiting.mjs'

export const name = 'dsh-plugins'

export async function apply(ctx, config) {
  const bridge = new Supervisor(config, new Status(ctx))
  const sessions = new Sessions(bridge)
  ctx.effect(() => () => {
    sessions.closeAll()
    return bridge.stop()
  })
  // Python starts while DSH does. The first agent waits for it.
  bridge.start().catch(ignore)

  followEvents(ctx, sessions)
  serveSteps(ctx, sessions, new Tools(ctx, bridge, sessions))
  serveStreams(ctx, sessions, bridge.status)
  try {
    const { applyWeb } = await import('./web.mjs')
    applyWeb(ctx, bridge)
  } catch (error) {
    bridge.status.problem(`the panel did not load: ${error.message}`)
  }
}

function followEvents(ctx, sessions) {
  ctx.on('session/event', (session, event) => sessions.of(session).saw(event))
  ctx.on('session/disposed', (session) => sessions.close(session))
  // Headless DSH exits as soon as the flush after its turn is done.
  ctx.on('session/flush', (session) => sessions.of(session).ending)
}

function serveSteps(ctx, sessions, tools) {
  const outermost = { prepend: true }

  ctx.on('agent/created', ({ agent, signal }) => unless(signal, tools.register(agent)))

  // A step begins here, and only here is a newly chosen model known before the request.
  ctx.on('system-prompt/assemble', async (_, context, next) => {
    const { agent, signal } = context
    if (!agent) return next()
    // DSH has listed its tools by now. An older one did not wait for ours, so it must list again.
    const listed = tools.count
    await unless(signal, tools.register(agent))
    if (tools.count > listed) return ctx.get('systemPrompt').assemble(context)
    const assembly = await next()
    const client = sessions.of(agent.session)
    const { provider = '', model = '' } = assembly.variables
    client.route = { provider, model }
    await unless(signal, tools.review(agent, client))
    return { ...assembly, tools: assembly.tools.filter(({ name }) => !client.withheld.has(name)) }
  }, outermost)

  ctx.on('agent/pre-step', async ({ agent, messages, step, signal }, next) => {
    const decision = await next()
    if (decision.kind !== 'enter' || signal.aborted) return decision
    // DSH is about to end the turn, and a message from us would start a step nobody asked for.
    if (!decision.messages.length && (step === 1 || messages.length)) return decision
    const client = sessions.of(agent.session)
    await unless(signal, client.beginStep(decision.messages))
    if (signal.aborted) return decision
    const before = client.notices.splice(0)
    const after = client.injected.splice(0)
    return { ...decision, messages: [...before, ...decision.messages, ...after] }
  }, outermost)

  ctx.on('agent/turn-stopping', async ({ agent, signal }) => {
    const client = sessions.of(agent.session)
    const again = await unless(signal, client.stopping())
    if (again) for (const message of client.injected.splice(0)) agent.steer(message)
  })

  // Headless DSH exits as the turn ends, so a failed reply's notices are fetched before that.
  ctx.on('agent/request-error', async ({ agent, signal }, next) => {
    const action = await next()
    if (action?.kind !== 'retry') await unless(signal, sessions.of(agent.session).giveUp())
    return action
  }, outermost)
}

function serveStreams(ctx, sessions, status) {
  const rewritten = new WeakSet()

  async function* stream(options, next, client) {
    const prepared = await unless(options.signal, client.request(options))
    let upstream
    if (prepared?.changes) {
      // DSH's request is frozen and `next` takes no other, so a copy goes round again.
      const copy = { ...options, ...prepared.changes }
      rewritten.add(copy)
      upstream = ctx.get('llm').stream(copy)
    } else {
      upstream = next()
    }
    if (options.purpose) return yield* upstream
    if (!prepared && !options.signal?.aborted) status.missedStep('the Python host was down')
    client.requestSeen = true
    client.streaming = true
    try {
      if (!prepared) return yield* upstream
      for await (const chunks of relay(upstream, prepared.feed, options.signal)) {
        for (const chunk of chunks) yield chunk
      }
    } finally {
      client.streaming = false
    }
  }

  ctx.on('agent/request', ({ agent, signal }, next) => {
    const client = sessions.of(agent.session)
    client.stepSignal = signal
    client.requestSeen = false
    return next()
  }, { prepend: true })

  ctx.on('llm/stream', (options, next) => {
    const session = !rewritten.has(options) && ctx.get('sessions').get(options.sessionId)
    if (!session) return next()
    const client = sessions.of(session)
    const wanted = options.purpose === 'compaction' || isStep(options, client)
    return wanted ? stream(options, next, client) : next()
  })
}

/** Other plugins also call the model for a session, and may send a copy of a step round again. */
function isStep(options, client) {
  if (options.purpose || !client.stepSignal || client.streaming) return false
  return options.signal === client.stepSignal || Boolean(options.toolHistory)
}
