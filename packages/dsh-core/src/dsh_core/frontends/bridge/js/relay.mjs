// Passes one reply through the child, in batches of whatever arrived during the last round trip.

import { Fallback } from './fallback.mjs'
import { ignore, unless } from './waiting.mjs'

const BATCH_CHUNKS = 2000

/**
 * Yields lists of chunks. `feed` calls the child. If that fails, the reply ends with the chunk that
 * `instead` gives, or else goes on without the child.
 */
export async function* relay(source, feed, signal, instead = ignore) {
  const shown = []
  // The child's state when it last had output, and how much of the source that accounted for.
  let known = { held: [], open: [], taken: 0 }
  let fallback
  let ended = false
  try {
    while (!ended) {
      const batch = await source.take(BATCH_CHUNKS)
      ended = source.drained
      // Nothing may follow a finish, so there is nothing to close after one.
      if (!batch.length && source.finished) break
      const end = ended && !source.finished ? 'error' : undefined
      const answer = !fallback && await unless(signal, feed({ chunks: pack(batch), end }))
      const last = instead()
      if (last) return yield [last]
      let out
      if (answer) {
        out = unpack(answer.out, batch)
        if (out.length) known = { held: answer.held, open: answer.open, taken: source.taken }
        for (const chunk of out) shown.push(chunk)
      } else if (fallback) {
        out = fallback.feed(batch)
      } else {
        fallback = new Fallback(source.chunks, shown, known.open)
        out = fallback.feed(known.held.concat(source.chunks.slice(known.taken, source.taken)))
      }
      ended ||= Boolean(answer?.stopped)
      yield out
      if (answer?.stopped) return
    }
    if (source.failure) throw source.failure.error
  } finally {
    source.stop()
    if (!ended) {
      const chunks = pack(source.chunks.slice(source.taken))
      feed({ chunks, end: 'aborted' }).catch(ignore)
    }
  }
}

/** Reads the provider's stream while the child works. */
export class ReadAhead {
  chunks = []
  taken = 0
  finished = false
  failure
  done = false
  #stopped = false
  #wake = ignore

  constructor(upstream) {
    this.#pump(upstream)
  }

  get drained() {
    return this.done && this.taken === this.chunks.length
  }

  async take(limit) {
    if (!this.done && this.taken === this.chunks.length) {
      await new Promise((resolve) => { this.#wake = resolve })
      // One read from the socket holds many chunks, and they are all parsed before this.
      await new Promise(setImmediate)
    }
    const batch = this.chunks.slice(this.taken, this.taken + limit)
    this.taken += batch.length
    this.finished ||= batch.some((chunk) => chunk.type === 'finish')
    return batch
  }

  stop() {
    this.#stopped = true
  }

  async #pump(upstream) {
    try {
      for await (const chunk of upstream) {
        if (this.#stopped) break
        this.chunks.push(chunk)
        this.#wake()
      }
    } catch (error) {
      this.failure = { error }
    }
    this.done = true
    this.#wake()
  }
}

/** A run of plain deltas of one block travels as [type, index, text, text, …]. */
function pack(chunks) {
  const items = []
  let run
  for (const chunk of chunks) {
    const { type, index, text } = chunk
    if ((type !== 'text-delta' && type !== 'reasoning-delta') || Object.keys(chunk).length !== 3) {
      run = undefined
      items.push(chunk)
    } else if (run?.[0] === type && run[1] === index) {
      run.push(text)
    } else {
      items.push(run = [type, index, text])
    }
  }
  return items
}

/** A run of the batch that nothing changed comes back as [start, stop]. */
function unpack(items, batch) {
  return items.flatMap((item) => Array.isArray(item) ? batch.slice(...item) : item)
}
