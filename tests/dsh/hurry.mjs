// Shortens the deadline of only those calls that are meant to hang. On a busy machine, short
// deadlines for all would stop healthy calls too.

import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

export async function apply() {
  const home = process.env.DSH_PLUGINS_HOME
  const { Child } = await import(pathToFileURL(join(home, 'bridge', 'child.mjs')))
  const { call } = Child.prototype
  Child.prototype.call = function (method, params, seconds, aside) {
    const text = JSON.stringify(params)
    if (method === 'step' && text.includes('!freeze')) {
      // The answer to this shows that no earlier call is still waiting.
      return call.call(this, method, params, seconds).then(() => {
        process.kill(Number(readFileSync(join(home, 'pid'), 'utf8')), 'SIGSTOP')
        return call.call(this, method, params, seconds / 1000)
      })
    }
    const hangs = ['chunks', 'tool'].includes(method) && /!spin|!wait/.test(text)
    return call.call(this, method, params, hangs ? seconds / 60 : seconds, aside)
  }
}
