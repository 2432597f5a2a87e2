// Does from inside DSH what the SDK cannot: stop a reply, ask for approval, and use `web`.

import { existsSync } from 'node:fs'
import { setTimeout } from 'node:timers/promises'

export function apply(ctx) {
  async function stopAt(chunk, session) {
    if (chunk?.text !== 'STOP!') return
    while (!existsSync(`${process.env.DSH_PLUGINS_HOME}/holding`)) await setTimeout(20)
    ctx.get('agents').get(session.id).cancel({ kind: 'user' })
  }
  ctx.on('agent/assistant-stream', ({ agent, frame }) => stopAt(frame.chunk, agent.session))
  // The oldest releases log each chunk, and announce it in no other way.
  ctx.on('session/event', (session, event) => stopAt(event.data?.chunk, session))
  ctx.on('tools/pre-execute', (exec, next) => {
    return exec.arguments?.file_path === 'needs-approval.txt' ? { kind: 'ask' } : next()
  })
  ctx.inject(['webServer', 'sessionController', 'agents'], (scope) => {
    scope.effect(() => scope.webServer.register({
      kind: 'prefix',
      path: '/branch',
      async handler(request, response) {
        const query = new URL(request.url, 'http://localhost').searchParams
        const atSeq = query.has('seq') ? Number(query.get('seq')) : undefined
        const sessionId = query.get('session')
        const branch = await scope.sessionController.fork({ sessionId, atSeq })
        response.end(JSON.stringify(branch.sessionId))
      },
    }))
    scope.effect(() => scope.webServer.register({
      kind: 'prefix',
      path: '/prompt',
      async handler(request, response) {
        const { session: sessionId, text, model } = Object.fromEntries(
          new URL(request.url, 'http://localhost').searchParams,
        )
        const sessions = scope.sessionController
        if (!scope.agents.get(sessionId)) await sessions.create({ sessionId, cwd: process.cwd() })
        if (model) await sessions.selectModel({ sessionId, provider: 'deepseek-official', model })
        const content = [{ type: 'text', text }]
        const prompt = { requestId: crypto.randomUUID(), sessionId, mode: 'queue', content }
        await sessions.prompt(prompt, new AbortController().signal)
        const agent = scope.agents.get(sessionId)
        await agent.whenIdle()
        response.end(JSON.stringify(agent.session.deriveMessages()))
      },
    }))
  })
}
