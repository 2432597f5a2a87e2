// The settings of one scope: `{}` for everyone, `{provider}` or `{session}`.
import { awaited, button, fill, h, problem } from './dom.js'
import { fieldParts, fieldRow, isOn } from './field.js'
import { say, t } from './words.js'

const FIRST_FIELDS = 3

/** Keeps a form in step with the server. `layout(form)` draws it. */
function settingsForm(call, scope, layout, { compact, onSaved } = {}) {
  const element = h('div.settings')
  const status = h('span.status', { role: 'status' })
  const form = { scope, compact, status, errors: new Map(), opened: new Set(), main: new Map() }
  let queue = Promise.resolve()
  let pressed = false
  let stale = false

  function draw() {
    // Leaving a text box saves it. Redrawing under the pointer would swallow the click that left.
    stale = pressed
    if (stale) return
    const active = element.getRootNode().activeElement
    const key = element.contains(active) ? active.dataset.focus : undefined
    const draft = key && active.dataset.edited ? active : null // Half typed, so kept as it is.
    if (draft) draft.dataset.moving = 'yes'
    fill(element, layout(form))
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

  function send(name, method, query, body) {
    status.textContent = ''
    queue = queue.then(async () => {
      form.errors.clear()
      try {
        form.view = await call(method, 'settings', { ...scope, ...query }, body)
        status.textContent = t('saved')
        onSaved?.()
      } catch (error) {
        form.errors.set(name, error.message)
      }
      draw()
    })
  }

  form.resetAll = () => send('', 'DELETE')
  form.save = (namespace, key, value) => {
    const name = `${namespace}.${key}`
    if (value === null) send(name, 'DELETE', { name })
    else send(name, 'PUT', {}, { [namespace]: { [key]: value } })
  }
  element.addEventListener('pointerdown', (event) => {
    if (event.button || event.target.closest('select')) return
    pressed = true
    const released = new AbortController()
    function release() {
      released.abort()
      pressed = false
      if (stale) setTimeout(draw)
    }
    for (const type of ['pointerup', 'pointercancel']) {
      addEventListener(type, release, { capture: true, signal: released.signal })
    }
  })
  return awaited(async () => {
    form.view = await call('GET', 'settings', scope)
    draw()
    return element
  })
}

/** The capsule has room under a rule for switches only. */
const isNested = (form, field) => !form.compact || ['switch', 'choice'].includes(field.input.kind)

function fieldTree(form, section, field, greyed) {
  const children = section.fields.filter(
    (other) => other.parent === field.key && isNested(form, other),
  )
  const below = children.map((child) =>
    fieldTree(form, section, child, greyed || !isOn(field.value)),
  )
  return [
    fieldRow(form, section, field, greyed),
    below.length > 0 && h('div.children', null, below),
  ]
}

/** Rules, the first fields and what is saved here show at once, and the rest on request. */
function sectionCard(form, section) {
  const { compact } = form
  const enabled = section.fields.find((field) => field.key === 'enabled')
  const greyed = Boolean(enabled) && !enabled.value
  const parentOf = (field) =>
    section.fields.find((other) => other !== enabled && other.key === field.parent)
  const isChild = (field) => parentOf(field) && isNested(form, field)
  const top = section.fields.filter((field) => field !== enabled && !isChild(field))
  const isMain = (field, at) =>
    field.rule ||
    field.saved ||
    (!compact && (field.perProvider || at < FIRST_FIELDS || top.length <= FIRST_FIELDS + 1))
  // A field stays where it first was, so that saving it does not move it.
  if (!form.main.has(section.name))
    form.main.set(
      section.name,
      top.filter(isMain).map((field) => field.key),
    )
  const main = top.filter((field) => form.main.get(section.name).includes(field.key))
  const rest = top.filter((field) => !main.includes(field))
  const parentIsOff = (field) => Boolean(parentOf(field)) && !isOn(parentOf(field).value)
  const trees = (fields) =>
    fields.map((field) => fieldTree(form, section, field, greyed || parentIsOff(field)))
  const head =
    enabled && fieldParts(form, section, enabled, false, `${section.name}: ${say(enabled.label)}`)
  const ontoggle = (event) => form.opened[event.target.open ? 'add' : 'delete'](section.name)
  return h(
    'section.card.plugin',
    { 'aria-label': section.name },
    h(
      'header.field',
      null,
      h(
        'div.field-words',
        null,
        h(
          'div.field-title',
          null,
          h('h2', null, enabled ? section.name : t('shared')),
          section.version &&
            !compact &&
            h('span.origin', { 'data-default': true }, section.version),
          enabled && enabled.origin !== 'default' && head.origin,
        ),
        section.about && h('p.help', { id: head.helpId }, say(section.about)),
      ),
      head?.control,
      head?.error,
    ),
    trees(main),
    rest.length > 0 &&
      h(
        'details.rest',
        { open: form.opened.has(section.name), ontoggle },
        h(
          'summary',
          { 'data-focus': `${section.name} more` },
          t('moreSettings'),
          h('span.count', null, rest.length),
        ),
        trees(rest),
      ),
  )
}

function wholeForm(form, chooser) {
  const { sections, problems, inactive } = form.view
  const anySaved = sections.some((section) => section.fields.some((field) => field.saved))
  const unloaded = ({ name, reason }) => h('p.help', null, h('strong', null, name), ` ${reason}`)
  return [
    h(
      'div.toolbar',
      null,
      chooser?.(form.view.providers),
      h('span.help.grow', null, t(form.scope.session ? 'sessionScope' : 'nextStep')),
      form.status,
      anySaved && button('.link', t('resetAll'), form.resetAll, { 'data-focus': 'all' }),
    ),
    [...problems, form.errors.get('')].filter(Boolean).map(problem),
    sections
      .filter(({ name }) => !form.compact || name !== 'core')
      .map((section) => sectionCard(form, section)),
    inactive.length > 0 &&
      h('section.card.padded', null, h('h2', null, t('inactive')), inactive.map(unloaded)),
  ]
}

export const sessionSettings = (call, session, options) =>
  settingsForm(call, { session }, wholeForm, options)

/** For everyone, or for the provider that is picked. */
export function sharedSettings(call) {
  const element = h('div')
  function show(provider, refocus) {
    const chooser = (providers) => {
      const onchange = (event) => show(event.target.value, true)
      const option = (name) =>
        h(
          'option',
          { value: name, selected: name === provider },
          name ? t('providerNamed', { name }) : t('everyone'),
        )
      const select = h(
        'select',
        { onchange, 'data-focus': 'scope' },
        ['', ...providers].map(option),
      )
      if (refocus) setTimeout(() => select.focus())
      refocus = false
      return h('label.scope', null, t('appliesTo'), select)
    }
    fill(
      element,
      settingsForm(call, provider ? { provider } : {}, (form) => wholeForm(form, chooser)),
    )
  }
  show('')
  return element
}

/** Only the fields that belong in a provider's card. */
export const providerSettings = (call, provider) =>
  settingsForm(call, { provider }, (form) =>
    form.view.sections.map((section) =>
      section.fields
        .filter((field) => field.perProvider)
        .map((field) => fieldRow(form, section, field, false)),
    ),
  )
