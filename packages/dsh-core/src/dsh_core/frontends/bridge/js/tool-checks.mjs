// Keeps a denied call from running, and has each result edited before DSH logs it.
// `tool_checks.py` is the other end.

import { unless } from './waiting.mjs'

const WITHHELD = text('This result is withheld, because a required plugin could not check it.')
const EDITED_FOR_PROGRAM = text('A plugin edited this result, so a program gets it only as text:')

export function checkTools(ctx, sessions) {
  // Outermost, so that nobody is asked to approve a call that will not run.
  ctx.on('tools/pre-execute', async (exec, next) => {
    const reason = exec.agent && await whyDenied(exec, sessions.of(exec.agent.session))
    return reason ? { kind: 'deny', reason } : next()
  }, { prepend: true })

  // Inside DSH's spill policy, which then stores and cuts the edit, and not the original.
  ctx.on('tools/post-execute', async (exec, result, next) => {
    const decision = await next()
    const client = exec.agent && sessions.of(exec.agent.session)
    // A value is rendered only later. Its text is checked as the child records it.
    if (!client?.hooks.includes('tool_result') || 'value' in decision) return decision
    return decide(exec, result, decision, client)
  })
}

async function whyDenied(exec, client) {
  if (client.blocked) return client.blocked
  if (!isFromProgram(exec)) return client.denied.get(exec.callId)
  const reason = await unless(exec.signal, client.ask('call', { call: callOf(exec) }))
  return client.blocked ?? reason
}

async function decide(exec, result, decision, client) {
  const { additionalContexts } = decision
  const isError = result.isError || decision.kind === 'block'
  const content = decision.feedback ?? decision.content ?? result.content
  const asked = client.ask('result', { call: callOf(exec), content, isError })
  const edited = await unless(exec.signal, asked)
  if (edited === undefined && !client.blocked) return decision
  if (!isFromProgram(exec)) client.checkedCalls.add(exec.callId)
  if (edited === null) return decision
  const block = (feedback) => ({ kind: 'block', feedback, additionalContexts })
  if (edited === undefined) return block([WITHHELD])
  if (edited.isError) return block(edited.content)
  // A program would read the tool's own value, which no edit of its text can reach.
  if (isFromProgram(exec)) return block([EDITED_FOR_PROGRAM, ...edited.content])
  return { kind: 'accept', content: edited.content, additionalContexts }
}

function isFromProgram(exec) {
  return exec.parent !== undefined
}

function text(words) {
  return { type: 'text', text: words }
}

function callOf(exec) {
  return { id: exec.callId, name: exec.name, arguments: JSON.stringify(exec.arguments ?? {}) }
}
