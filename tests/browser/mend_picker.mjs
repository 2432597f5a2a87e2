// The PyPI build of DSH cannot start its page, even without plugins: one of its packages is bundled
// only beneath another. As a plugin row, this resolves it from there.
import { registerHooks } from 'node:module'

const MISSING = '@deepseek-ai/dsh-host-directory-picker'

registerHooks({
  resolve(specifier, context, next) {
    if (specifier !== MISSING) return next(specifier, context)
    const parentURL = context.parentURL.replace(/dsh-web-app\/.*/, 'dsh-host-directory-picker-browse/lib/index.js')
    return next(specifier, { ...context, parentURL })
  },
})

export function apply() {}
