// The DSH plugin. It hands DSH's hooks to the Python host and decides nothing itself.
// Whatever goes wrong on the Python side, each hook ends as if the bridge were absent.

import { Mirrors } from './mirror.mjs'
import { relay } from './relay.mjs'
import { Status } from './status.mjs'
import { Supervisor } from './supervisor.mjs'
import { Tools } from './tools.mjs'
import { ignore, unless } from './waiting.mjs'

export const name = 'dsh-plugins'

export async function apply(ctx, config) {
  const bridge = new Supervisor(config, new Status(ctx.get('profileContext')))
  const mirrors = new Mirrors(bridge)
  ctx.effect(() => () => {
    mirrors.closeAll()
    return bridge.stop()
  })
  // Python starts while DSH does. The first agent waits for it.
  bridge.start().catch(ignore)

  followEvents(ctx, mirrors)
  serveSteps(ctx, mirrors, new Tools(ctx, bridge, mirrors))
  serveStreams(ctx, mirrors)
  try {
    const { applyWeb } = await import('./web.mjs')
    applyWeb(ctx, bridge)
  } catch (error) {
    bridge.status.problem(`the panel did not load: ${error.message}`)
  }
}

function followEvents(ctx, mirrors) {
  ctx.on('session/event', (session, event) => mirrors.of(session).saw(event))
  ctx.on('session/disposed', (session) => mirrors.close(session))
  // Headless DSH exits as soon as the flush after its turn is done.
  ctx.on('session/flush', (session) => mirrors.of(session).ending)
}

function serveSteps(ctx, mirrors, tools) {
  const outermost = { prepend: true }

  ctx.on('agent/created', ({ agent, signal }) => unless(signal, tools.register(agent)))

  // A step begins here, and only here is a newly chosen model known before the request.
  ctx.on('system-prompt/assemble', async (_, { agent, signal }, next) => {
    const assembly = await next()
    if (!agent) return assembly
    const mirror = mirrors.of(agent.session)
    const { provider = '', model = '' } = assembly.variables
    mirror.route = { provider, model }
    await unless(signal, tools.review(agent, mirror))
    return { ...assembly, tools: assembly.tools.filter(({ name }) => !mirror.withheld.has(name)) }
  }, outermost)

  ctx.on('agent/pre-step', async ({ agent, messages, step, signal }, next) => {
    const decision = await next()
    if (decision.kind !== 'enter' || signal.aborted) return decision
    // DSH is about to end the turn, and a message from us would start a step nobody asked for.
    if (!decision.messages.length && (step === 1 || messages.length)) return decision
    const mirror = mirrors.of(agent.session)
    await unless(signal, mirror.beginStep(decision.messages))
    if (signal.aborted) return decision
    const [before, after] = [mirror.notices.splice(0), mirror.injected.splice(0)]
    return { ...decision, messages: [...before, ...decision.messages, ...after] }
  }, outermost)

  ctx.on('agent/turn-stopping', async ({ agent, signal }) => {
    const mirror = mirrors.of(agent.session)
    const again = await unless(signal, mirror.stopping())
    if (again) for (const message of mirror.injected.splice(0)) agent.steer(message)
  })

  // Headless DSH exits as the turn ends, so a failed reply's notices are fetched before that.
  ctx.on('agent/request-error', async ({ agent, signal }, next) => {
    const action = await next()
    if (action?.kind !== 'retry') await unless(signal, mirrors.of(agent.session).giveUp())
    return action
  }, outermost)
}

function serveStreams(ctx, mirrors) {
  const rewritten = new WeakSet()

  async function* stream(options, next, mirror) {
    const prepared = await unless(options.signal, mirror.request(options))
    let upstream
    if (prepared?.messages) {
      // DSH's request is frozen and `next` takes no other, so a copy goes round again.
      const copy = { ...options, messages: prepared.messages }
      rewritten.add(copy)
      upstream = ctx.get('llm').stream(copy)
    } else {
      upstream = next()
    }
    if (!prepared || options.purpose) return yield* upstream
    for await (const chunks of relay(upstream, prepared.feed, options.signal)) {
      for (const chunk of chunks) yield chunk
    }
  }

  ctx.on('llm/stream', (options, next) => {
    // Of the calls with no purpose, only the agent loop's carry the session's tool history.
    const wanted = options.purpose ? options.purpose === 'compaction' : options.toolHistory
    const session = wanted && !rewritten.has(options) && ctx.get('sessions').get(options.sessionId)
    return session ? stream(options, next, mirrors.of(session)) : next()
  })
}
