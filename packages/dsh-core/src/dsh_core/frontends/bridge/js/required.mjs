// Knows the required plugins before Python has started, from the files that the host leaves.

import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { HOME } from './status.mjs'

export function rememberedAsRequired() {
  const disabled = (process.env.DSH_PLUGINS_DISABLE ?? '').split(',').map(folded)
  try {
    return readdirSync(join(HOME, 'required')).filter((name) => !disabled.includes(folded(name)))
  } catch {
    return []
  }
}

function folded(name) {
  return name.trim().toLowerCase().replaceAll('_', '-')
}
