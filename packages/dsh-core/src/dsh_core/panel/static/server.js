import { currentLanguage, t } from './words.js'

/** Returns `call(method, name, query, body)` for the routes under `base`. */
export function serverAt(base, headers) {
  return async (method, name, query, body) => {
    const search = new URLSearchParams({ ...query, language: currentLanguage() })
    const options = { method, headers, body: body && JSON.stringify(body) }
    const response = await fetch(`${base}api/${name}?${search}`, options).catch(() => {
      throw new Error(t('unreachable'))
    })
    if (response.ok) return response.json()
    const answer = await response.json().catch(() => ({}))
    const error = new Error(answer.error ?? `HTTP ${response.status}`)
    throw Object.assign(error, { status: response.status })
  }
}
