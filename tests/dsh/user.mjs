// Does from inside DSH what the SDK cannot: stop a reply, ask for approval, and prompt in `web`.

export function apply(ctx) {
  ctx.on('agent/assistant-stream', ({ agent, frame }) => {
    if (frame.chunk?.text === 'STOP!') setTimeout(() => agent.cancel({ kind: 'user' }), 300)
  })
  ctx.on('tools/pre-execute', (exec, next) => {
    return exec.arguments?.file_path === 'needs-approval.txt' ? { kind: 'ask' } : next()
  })
  ctx.inject(['webServer', 'sessionController', 'agents'], (scope) => {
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
