// Lays out the settings: for everyone, for a provider or for a session.
import { NOT_BLANK, button, fill, h, problem } from './dom.js'
import { fieldParts, fieldRow, isOn, refusalNote } from './field.js'
import { refusalsFor, settingsForm } from './settings_form.js'
import { say, t } from './words.js'

const FIRST_FIELDS = 3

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
    field.selects ||
    (!compact && (field.perProvider || at < FIRST_FIELDS || top.length <= FIRST_FIELDS + 1))
  // A field stays where it first was, so that saving it does not move it.
  if (!form.main.has(section.name))
    form.main.set(
      section.name,
      top.filter(isMain).map((field) => field.key),
    )
  const main = top.filter((field) => form.main.get(section.name).includes(field.key))
  const rest = top.filter((field) => !main.includes(field))
  // The capsule lists a field apart from its parent, so that parent's parent counts too.
  function parentIsOff(field) {
    const parent = parentOf(field)
    return Boolean(parent) && (!isOn(parent.value) || parentIsOff(parent))
  }
  const trees = (fields) =>
    fields.map((field) => fieldTree(form, section, field, greyed || parentIsOff(field)))
  const head =
    enabled && fieldParts(form, section, enabled, false, `${section.name}: ${say(enabled.label)}`)
  const idle = !greyed && section.idle
  const restRows = trees(rest)
  const hidesRefusal = restRows.flat(Infinity).some((row) => row && row.querySelector('.refusal'))
  const ontoggle = (event) => form.opened[event.target.open ? 'add' : 'delete'](section.name)
  return h(
    'section.card.plugin',
    { 'aria-label': section.name, 'data-idle': Boolean(idle) },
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
        idle && h('p.idle', null, idle),
      ),
      head?.control,
      head?.error,
    ),
    trees(main),
    rest.length > 0 &&
      h(
        'details.rest',
        { open: form.opened.has(section.name) || hidesRefusal, ontoggle },
        h(
          'summary',
          { 'data-focus': `${section.name} more` },
          t('moreSettings'),
          h('span.count', null, rest.length),
        ),
        restRows,
      ),
  )
}

/** "Saved" must not stand above a change that was refused. */
function updateStatus({ status, hasSaved, refusals }) {
  const count = refusals().length
  status.textContent = count ? t('notSaved', { count }) : hasSaved ? t('saved') : ''
  status.toggleAttribute('data-refused', count > 0)
  return status
}

function scopeNote({ scope, view: { route } }) {
  if (!scope.session) return t('nextStep')
  return route ? t('sessionOnRoute', route) : t('sessionScope')
}

function wholeForm(form, chooser) {
  const { sections, problems, inactive } = form.view
  const anySaved = sections.some((section) => section.fields.some((field) => field.saved))
  const unloaded = ({ name, reason }) => h('p.help', null, h('strong', null, name), ` ${reason}`)
  const besideField = form.refusals().filter((refusal) => refusal.name)
  const apart = refusalsFor(form.scope.session).filter((refusal) => !besideField.includes(refusal))
  return [
    h(
      'div.toolbar',
      null,
      chooser?.(form.view.providers),
      h('span.help.grow', null, scopeNote(form)),
      updateStatus(form),
      form.undo && button('.link', t('undoReset'), form.undo, { 'data-focus': 'all' }),
      anySaved && button('.link', t('resetAll'), form.resetAll, { 'data-focus': 'all' }),
    ),
    problems.map(problem),
    apart.map((refusal) => refusalNote(form, refusal)),
    sections
      .filter(({ name }) => !form.compact || name !== 'core')
      .map((section) => sectionCard(form, section)),
    inactive.length > 0 &&
      h('section.card.padded', null, h('h2', null, t('inactive')), inactive.map(unloaded)),
  ]
}

export const sessionSettings = (call, session, options) =>
  settingsForm(call, { session }, wholeForm, options)

/** Everyone, a known provider, or one that is typed because no session has used it yet. */
function scopeChooser(provider, known, choose) {
  const names = [...new Set(['', ...known, provider])]
  const option = (name) =>
    h(
      'option',
      { value: name, selected: name === provider },
      name ? t('providerNamed', { name }) : t('everyone'),
    )
  const label = t('providerId')
  const box = h('input', {
    required: true,
    pattern: NOT_BLANK,
    placeholder: label,
    'aria-label': label,
  })
  function onsubmit(event) {
    event.preventDefault()
    choose(box.value.trim())
  }
  const typed = h('form.add-route', { onsubmit, hidden: true }, box, h('button', null, t('show')))
  function onchange({ target: { selectedIndex } }) {
    if (selectedIndex < names.length) return choose(names[selectedIndex])
    // The form below is still that of the chosen scope, so the list goes on naming it.
    select.selectedIndex = names.indexOf(provider)
    typed.hidden = false
    box.focus()
  }
  const select = h(
    'select',
    { onchange, 'data-focus': 'scope' },
    names.map(option),
    h('option', null, t('otherProvider')),
  )
  return [h('label.scope', null, t('appliesTo'), select), typed]
}

/** For everyone, or for one provider. `onChoose(provider)` lets the address keep the choice. */
export function sharedSettings(call, { provider: first, onChoose } = {}) {
  const element = h('div')
  function choose(provider) {
    onChoose?.(provider)
    show(provider, true)
  }
  function show(provider, refocus) {
    function chooser(known) {
      if (refocus) setTimeout(() => element.querySelector('select').focus())
      refocus = false
      return scopeChooser(provider, known, choose)
    }
    const scope = provider ? { provider } : {}
    fill(
      element,
      settingsForm(call, scope, (form) => wholeForm(form, chooser)),
    )
  }
  show(first ?? '')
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
