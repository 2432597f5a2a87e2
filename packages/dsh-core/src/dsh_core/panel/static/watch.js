// Keeps a view up to date, and says so while the server does not answer.
import { button, h, loading } from './dom.js'
import { t } from './words.js'

const POLL_MS = 1500
const SILENCE_MS = 5000
const RESTS_PER_LOAD = 4

/**
 * A view has an `element`, and an `update()` that loads what the place asks for. That is called
 * when the place or `revision()` changes, after a failure, and at once if it resolves to true.
 */
export function watched(view, place, revision) {
  const reason = h('span.grow')
  const banner = h('div.banner', { role: 'alert', hidden: true }, reason)
  const waiting = loading()
  const element = h('div', null, banner, waiting, view.element)
  let seen
  let timer
  let isRunning = false
  let hasMoved = false

  function complain(message) {
    reason.textContent = `${message} ${t('keepsTrying')}`
    banner.hidden = false
  }

  async function currentRevision() {
    const silence = setTimeout(() => complain(t('unreachable')), SILENCE_MS)
    return revision().finally(() => clearTimeout(silence))
  }

  /** Resolves to the time until the next look. A slow load must not keep the server busy. */
  async function look() {
    const now = await currentRevision()
    const started = performance.now()
    if (now !== seen || hasMoved) {
      hasMoved = false
      seen = (await view.update()) ? undefined : now
      waiting.remove()
      if (!hasMoved && element.isConnected) place.arrive()
    }
    banner.hidden = true
    return seen === undefined ? 0 : POLL_MS + RESTS_PER_LOAD * (performance.now() - started)
  }

  async function run() {
    clearTimeout(timer)
    if (isRunning) return
    isRunning = true
    const rest = await look().catch((error) => {
      waiting.remove()
      complain(error.message)
      seen = undefined
      hasMoved = false
      return POLL_MS
    })
    isRunning = false
    if (!hasMoved) element.removeAttribute('aria-busy')
    timer = setTimeout(poll, hasMoved ? 0 : rest)
  }

  function poll() {
    if (!element.isConnected) return
    if (document.hidden && !hasMoved) timer = setTimeout(poll, POLL_MS)
    else run()
  }

  place.onMove = () => {
    hasMoved = true
    element.setAttribute('aria-busy', true)
    view.move?.()
    run()
  }
  banner.append(button('', t('retry'), run))
  place.onMove()
  return element
}

export const revisionAt = (call) => async () => (await call('GET', 'revision')).revision
