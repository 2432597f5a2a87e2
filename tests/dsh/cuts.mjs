// Runs the bridge's relay on recorded answers, with the child dying at each batch in turn.

import { readFileSync, writeFileSync } from 'node:fs'

export async function apply(_, { module, input, output }) {
  const { ReadAhead, relay } = await import(module)
  const results = []
  for (const { chunks, answers } of JSON.parse(readFileSync(input, 'utf8'))) {
    const runs = []
    for (let death = 0; death <= chunks.length; death++) {
      let fed = 0
      async function* oneByOne() {
        for (const [at, chunk] of chunks.entries()) {
          while (fed < Math.min(at, death)) await new Promise(setImmediate)
          yield chunk
        }
      }
      async function feed() {
        if (fed === death) throw new Error('dead')
        return answers[fed++]
      }
      runs.push((await Array.fromAsync(relay(new ReadAhead(oneByOne()), feed))).flat())
    }
    results.push(runs)
  }
  writeFileSync(output, JSON.stringify(results))
  process.exit(0)
}
