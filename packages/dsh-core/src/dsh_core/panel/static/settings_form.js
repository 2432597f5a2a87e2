// Keeps the settings of one scope in step with the server.
// A scope is `{}` for everyone, `{provider}` or `{session}`.
import { fill, h, problem } from './dom.js'
import { t } from './words.js'

/** Every form on the page, and DSH's capsule, look again at this. `client.js` has the same name. */
const SETTINGS_CHANGED = 'dsh-plugins:changed'
const SETTINGS_POLL_MS = 3000

/** Changes that were not saved, as `{scope, name, message, typed}`. They outlive their form. */
let refusals = []

const sameScope = (a, b) => a.session === b.session && a.provider === b.provider

/** The refusals that concern a session, or with none, those outside any session. */
export const refusalsFor = (session) =>
  refusals.filter(({ scope }) => !scope.session || scope.session === session)

function fieldsByName({ sections }) {
  const entries = ({ name, fields }) => fields.map((field) => [`${name}.${field.key}`, field])
  return new Map(sections.flatMap(entries))
}

/** `layout(form)` draws the form, and calls its functions to change something. */
export function settingsForm(call, scope, layout, { compact } = {}) {
  const element = h('div.settings', { 'aria-busy': true }, h('p.empty.loading', null, t('loading')))
  const status = h('span.status', { role: 'status' })
  const form = { scope, compact, status, opened: new Set(), main: new Map() }
  /** By name, the stamp that our own last change left. The next may be made before that is drawn. */
  const written = new Map()
  const draw = redrawing(element, () => [
    form.failure && problem(form.failure),
    form.view && layout(form),
  ])
  let queue = Promise.resolve()
  let isChecking = false

  /** One at a time, so that an older answer never replaces a newer one. */
  function inTurn(action) {
    const done = queue.then(action)
    queue = done.catch(() => {})
    return done
  }

  async function load() {
    form.view = await call('GET', 'settings', scope)
  }

  /** Draws the form again if something has changed elsewhere, or if the server has come or gone. */
  async function check() {
    if (isChecking) return
    isChecking = true
    const { view, failure } = form
    try {
      if (!view || (await call('GET', 'badge', scope)).stamp !== form.view.stamp) await inTurn(load)
      form.failure = undefined
    } catch (error) {
      form.failure = error.message
    }
    isChecking = false
    if (form.view !== view || form.failure !== failure) draw()
  }

  /** `name` is a setting's, or empty for a change to all of them. */
  function change(name, request, typed) {
    form.hasSaved = false
    status.textContent = ''
    inTurn(async () => {
      const isOwn = (other) => sameScope(other.scope, scope) && other.name === name
      try {
        form.undo = undefined
        form.view = await request()
        written.set(name, fieldsByName(form.view).get(name)?.stamp)
        refusals = refusals.filter((other) => !isOwn(other))
        form.hasSaved = true
      } catch (error) {
        const refusal = { scope, name, typed, message: error.message }
        refusals = [...refusals.filter((other) => !isOwn(other)), refusal]
        if (error.status === 409) await load().catch(() => {})
      }
      draw()
      dispatchEvent(new Event(SETTINGS_CHANGED))
    })
  }

  /** The server changes only values whose stamps are among those of `shown`, or our own. */
  function write(method, shown, query, body) {
    const seen = [...shown.values()].map((field) => field.stamp).concat([...written.values()])
    return call(method, 'settings', { ...scope, ...query, seen: seen.join(',') }, body)
  }

  /**
   * `field` is as the person saw it. `value` is null to reset it, or a function that makes the
   * change to whatever the value is by now. `typed` stays in its box if it is refused.
   */
  form.save = (namespace, field, value, typed) => {
    const name = `${namespace}.${field.key}`
    async function request() {
      const merges = typeof value === 'function'
      if (merges) await load()
      const shown = fieldsByName(form.view)
      if (!merges) shown.set(name, field)
      if (value === null) return write('DELETE', shown, { name })
      const next = merges ? value(shown.get(name).value) : value
      return write('PUT', shown, {}, { [namespace]: { [field.key]: next } })
    }
    change(name, request, typed)
  }

  form.resetAll = () => {
    const before = form.view
    change('', async () => {
      const after = await write('DELETE', fieldsByName(before))
      form.undo = () => change('', () => write('PUT', fieldsByName(after), {}, before.saved))
      return after
    })
  }

  form.refuse = (name, message, typed) =>
    change(name, () => Promise.reject(new Error(message)), typed)
  form.refusals = () => refusals.filter((refusal) => sameScope(refusal.scope, scope))
  form.dismiss = (refusal) => {
    refusals = refusals.filter((other) => other !== refusal)
    draw()
    dispatchEvent(new Event(SETTINGS_CHANGED))
  }

  check()
  whileOnScreen(element, check)
  return element
}

/** Calls `action` when `element` comes into view, and then from time to time until it leaves. */
function whileOnScreen(element, action) {
  const unlessHidden = () => document.hidden || action()
  let timer
  new IntersectionObserver((entries) => {
    clearInterval(timer)
    removeEventListener(SETTINGS_CHANGED, unlessHidden)
    if (!entries.at(-1).isIntersecting) return
    timer = setInterval(unlessHidden, SETTINGS_POLL_MS)
    addEventListener(SETTINGS_CHANGED, unlessHidden)
    action()
  }).observe(element)
}

/** A function that fills `element` with `content()`, and keeps the focus and half-typed text. */
function redrawing(element, content) {
  let pressed = false
  let postponed = false

  function draw() {
    // Leaving a text box saves it. Redrawing under the pointer would swallow the click that left.
    postponed = pressed
    if (postponed) return
    const active = element.getRootNode().activeElement
    const key = element.contains(active) ? active.dataset.focus : undefined
    const draft = key && active.dataset.edited ? active : null
    if (draft) draft.dataset.moving = 'yes'
    fill(element, content()).removeAttribute('aria-busy')
    delete draft?.dataset.moving
    if (!key) return
    const enabled = [...element.querySelectorAll('[data-focus]:not(:disabled)')]
    const target =
      enabled.find((other) => other.dataset.focus === key) ??
      enabled.find((other) => other.dataset.focus.split(' ')[0] === key.split(' ')[0]) ??
      enabled[0]
    if (draft && target?.dataset.focus === key) target.replaceWith(draft)
    ;(draft?.isConnected ? draft : target)?.focus({ preventScroll: true })
  }

  element.addEventListener('pointerdown', (event) => {
    if (event.button || event.target.closest('select')) return
    pressed = true
    const released = new AbortController()
    function release() {
      released.abort()
      pressed = false
      if (postponed) setTimeout(draw)
    }
    for (const type of ['pointerup', 'pointercancel']) {
      addEventListener(type, release, { capture: true, signal: released.signal })
    }
  })
  return draw
}
