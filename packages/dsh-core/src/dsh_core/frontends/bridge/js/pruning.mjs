// Puts results that plugins have shortened for good into DSH's log, as its own pruner does.
// DSH measures the log and not the request, so only this puts off a compaction.

const FIRST_FORMAT_WITH_SEQ_RANGE = 3

/** `shortened` has the messages by id. Call it between steps. */
export function prune(session, shortened, meter) {
  if (!shortened.size) return
  for (const seq of [...session.surface.nodes]) {
    const event = session.eventAt?.(seq) ?? session.events[seq]
    const edit = event.type === 'tool/result' && shortened.get(event.data.message.id)
    if (edit) replace(session, event, contentOf(edit, event.data.message), meter)
  }
}

function replace(session, { seq, data }, content, meter) {
  // DSH may have pruned it further in the meantime.
  if (JSON.stringify(content).length >= JSON.stringify(data.message.content).length) return
  if (meter) {
    // The context gauge of the web interface takes this amount off.
    session.append('compaction/prune', {
      shadowedRange: { start: seq, end: seq },
      shadowedSeqs: [seq],
      shadowedTokenCount: meter.estimateMessage(data.message),
    })
  }
  const isOlder = session.header.version < FIRST_FORMAT_WITH_SEQ_RANGE
  const range = isOlder ? { start: seq, end: seq } : { startSeq: seq, endSeq: seq }
  const placement = { surfaceOp: { op: 'replace', ...range }, sourceEventSeqs: [seq] }
  session.append('tool/result', { ...data, message: { ...data.message, content } }, placement)
}

/** An older log wraps the content in a block, whose other fields must stay as they are. */
function contentOf(edit, logged) {
  if (logged.role === 'tool') return edit.content
  return [{ ...logged.content[0], content: edit.content[0].content }]
}
