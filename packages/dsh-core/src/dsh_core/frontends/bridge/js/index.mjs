// The DSH plugin. It hands DSH's hooks to the Python host and decides nothing itself.
// Whatever goes wrong on the Python side, each hook ends as if the bridge were absent,
// unless a plugin is required: then nothing more goes through in that turn.

import { prune } from './pruning.mjs'
import { Sessions } from './sessions.mjs'
import { Status } from './status.mjs'
import { serveStreams } from './streams.mjs'
import { Supervisor } from './supervisor.mjs'
import { checkTools } from './tool-checks.mjs'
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
  serveSteps(ctx, sessions, new Tools(ctx, bridge, sessions), bridge.status)
  serveStreams(ctx, sessions, bridge.status)
  checkTools(ctx, sessions)
  try {
    const { applyWeb } = await import('./web.mjs')
    applyWeb(ctx, bridge, sessions)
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

function serveSteps(ctx, sessions, tools, status) {
  const outermost = { prepend: true }

  ctx.on('agent/created', async ({ agent, signal }) => {
    await unless(signal, tools.register(agent))
    // A branch takes its settings from this moment, and the panel shows them before any step.
    // It also shows the turns that ran without Python before DSH was restarted.
    const client = sessions.of(agent.session)
    if (client.origin || client.hasOutages) await unless(signal, client.open())
  })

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
    const window = await unless(signal, windowOf(ctx, client.route, signal))
    const enabled = await unless(signal, client.ask('tools', { route: client.route, window }))
    client.enabledTools = enabled ?? client.enabledTools
    client.pluginTools = tools.namesFor(agent)
    return { ...assembly, tools: offered(assembly.tools, client) }
  }, outermost)

  ctx.on('agent/pre-step', async ({ agent, messages, step, signal }, next) => {
    const client = sessions.of(agent.session)
    try {
      // DSH decides whether to compact inside `next`.
      prune(agent.session, client.shortened, ctx.get('tokenMeter'))
    } catch (error) {
      status.problem(`DSH's log did not take a shortened result: ${error.message}`)
    }
    client.shortened.clear()
    const decision = await next()
    if (decision.kind !== 'enter' || signal.aborted) return decision
    // DSH is about to end the turn, and a message from us would start a step nobody asked for.
    if (!decision.messages.length && (step === 1 || messages.length)) return decision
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
}

/** Ours are offered while their plugin is on, and only to a model that has tools of DSH's. */
function offered(tools, { pluginTools, enabledTools }) {
  const isOurs = ({ name }) => pluginTools.includes(name)
  if (tools.every(isOurs)) return []
  return tools.filter((tool) => !isOurs(tool) || enabledTools.includes(tool.name))
}

/** What DSH takes the model's context window to be. */
async function windowOf(ctx, { provider, model }, signal) {
  const info = await ctx.get('llm').resolveModelInfo(provider, model, signal)
  return info.context?.contextWindow
}
