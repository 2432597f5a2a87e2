// Finishes a reply whose child has gone. What was shown stays, and the rest follows unedited.
//
// Stages may have split, dropped or renumbered blocks by then, so the provider's chunks are led
// into the blocks that are still open, and each block's end is made to match what it received.

const KINDS = {
  'text-delta': 'text',
  'reasoning-delta': 'reasoning',
  'tool-call-delta': 'tool-call',
}

export class Fallback {
  #upstream
  /** Every block of the output by its index, in order. */
  #blocks = new Map()
  #out = []

  /** `upstream` goes on growing. `open` rows are [upstream index, kind, output index]. */
  constructor(upstream, shown, open) {
    this.#upstream = upstream
    for (const chunk of shown) fold(this.#blocks, chunk)
    for (const [origin, , index] of open) {
      if (this.#blocks.has(index)) this.#blocks.get(index).origin = origin
    }
  }

  feed(chunks) {
    this.#out = []
    for (const chunk of chunks) {
      const kind = KINDS[chunk.type] ?? chunk.blockType
      if (kind) this.#lead(chunk, kind)
      else if (chunk.type === 'block-end') this.#endOrigin(chunk)
      else if (chunk.type === 'finish') this.#finish(chunk)
      else this.#emit(chunk)
    }
    return this.#out
  }

  #lead(chunk, kind) {
    const block = this.#openBlock(chunk.index, kind, chunk.id)
    if (chunk.type === 'block-start') return
    const id = chunk.id && { id: block.id ?? this.#unusedId(chunk.id) }
    this.#emit({ ...chunk, index: block.index, ...id })
  }

  #openBlock(origin, kind, id) {
    for (const block of this.#blocks.values()) {
      // A call that a stage made has no upstream index, and goes by its id.
      const same = (block.origin ?? block.index) === origin && (origin >= 0 || block.id === id)
      if (same && block.kind === kind && !block.ended) return block
    }
    const index = Math.max(origin, ...[...this.#blocks.keys()].map((used) => used + 1), 0)
    this.#emit({ type: 'block-start', index, blockType: kind })
    return Object.assign(this.#blocks.get(index), { origin })
  }

  #endOrigin({ index, block }) {
    const source = this.#sources().get(index)
    // Some providers put a block's content in its end alone.
    if (!source?.streamed) this.#openBlock(index, block.type)
    for (const open of this.#open()) {
      if ((open.origin ?? open.index) === index) this.#end(open, source)
    }
  }

  #finish(finish) {
    const sources = this.#sources()
    const failed = ['error', 'aborted'].includes(finish.reason.kind)
    for (const open of this.#open()) {
      const source = sources.get(open.origin ?? open.index)
      if (source?.ended || !failed) this.#end(open, source)
    }
    const entries = finish.replayState?.blocks
    if (entries?.length !== sources.size) return this.#emit(finish)
    // DSH drops every signature unless the entries line up with the blocks.
    const originals = [...sources.values()]
    const blocks = [...this.#blocks.values()].map((block) => {
      const at = originals.findIndex((source) => source && sameContent(source, block))
      originals[at] = undefined
      return entries[at] ?? { type: block.kind }
    })
    this.#emit({ ...finish, replayState: { ...finish.replayState, blocks } })
  }

  #end(open, source) {
    const { index, kind, text, id, name = '' } = open
    const original = source?.kind === kind && source.ended
    let block = { type: kind, ...kind === 'tool-call' ? { id, name, arguments: text } : { text } }
    // Reasoning may be signed, and a call is whole only as it came. Text keeps its edits.
    if (original && (kind !== 'text' || original.text.startsWith(text))) block = original
    if (kind === 'tool-call') block = { ...block, id: id ?? this.#unusedId(block.id) }
    this.#emit({ type: 'block-end', index, block })
  }

  /** Two calls with one id make a session unloadable. */
  #unusedId(id) {
    const taken = [...this.#blocks.values()].some((block) => block.id === id)
    return taken ? this.#unusedId(`${id}x`) : id
  }

  #open() {
    return [...this.#blocks.values()].filter((block) => !block.ended)
  }

  #sources() {
    const sources = new Map()
    for (const chunk of this.#upstream) fold(sources, chunk)
    return sources
  }

  #emit(chunk) {
    fold(this.#blocks, chunk)
    this.#out.push(chunk)
  }
}

/** Adds a chunk to its block, as DSH's assembler does. */
function fold(blocks, chunk) {
  const { index } = chunk
  const kind = KINDS[chunk.type] ?? chunk.blockType ?? chunk.block?.type
  if (!kind) return
  if (!blocks.has(index)) blocks.set(index, { index, kind, text: '' })
  const block = blocks.get(index)
  if (chunk.type === 'block-end') {
    const { id, text, arguments: json } = chunk.block
    Object.assign(block, { kind, id, text: text ?? json ?? '', ended: chunk.block })
  } else if (chunk.type !== 'block-start') {
    block.text += chunk.text ?? chunk.argumentsDelta
    block.id ??= chunk.id || undefined
    block.name ??= chunk.name
    block.streamed = true
  }
}

function sameContent(one, other) {
  return one.kind === other.kind && one.text === other.text && one.id === other.id
}
