// One setting: its words, its input, and where its value comes from.
import { button, h, uniqueId, withCode } from './dom.js'
import { inputFor } from './inputs.js'
import { routesInput } from './routes.js'
import { named, say, t } from './words.js'

export const isOn = (value) => (Array.isArray(value) ? value.length > 0 : Boolean(value))

/** Where the value comes from, and whether saving in this scope could not change it. */
function originOf({ origin }, scope) {
  const [kind, ...rest] = origin.split(':')
  const id = rest.join(':')
  const key = kind === 'session' && id !== scope.session ? 'family' : kind
  const words = t(`origin.${key}`, { id })
  const forEveryone = !scope.session && !scope.provider
  const outranks = kind === 'this run' || (kind === 'environment' && forEveryone)
  return { words: outranks ? t('outranked', { origin: words }) : words, outranks }
}

export const refusalNote = (form, refusal) =>
  h(
    'p.problem.refusal',
    { role: 'alert' },
    h('span.grow', null, refusal.message),
    button('.link', t('dismiss'), () => form.dismiss(refusal), {
      'data-focus': `${refusal.name} dismiss`,
    }),
  )

/** `form` is a `settingsForm`'s. */
export function fieldParts(form, section, field, greyed, label = say(field.label)) {
  const name = `${section.name}.${field.key}`
  const origin = originOf(field, form.scope)
  const refusal = form.refusals().find((other) => other.name === name)
  // Emptying the box of an optional setting unsets it.
  const save = (value, typed) =>
    form.save(section.name, field, value === '' && field.default === null ? null : value, typed)
  const helpId = uniqueId()
  const options = {
    input: field.input,
    value: field.value,
    change: save,
    refused: refusal?.typed,
    refuse: (message, typed) => form.refuse(name, message, typed),
    attributes: {
      disabled: greyed || origin.outranks,
      'aria-label': label,
      'aria-invalid': Boolean(refusal),
      'aria-describedby': helpId,
      'data-focus': name,
    },
  }
  const simple = typeof field.default !== 'object' && field.default !== ''
  const title = simple
    ? `${name}\n${t('defaultIs', { value: named('value', field.default) })}`
    : name
  return {
    name,
    helpId,
    control: field.input.kind === 'routes' ? routesInput(options, form.view) : inputFor(options),
    origin: [
      h('span.origin', { title, 'data-default': field.origin === 'default' }, origin.words),
      field.saved &&
        button('.link', t('reset'), () => save(null), {
          'aria-label': t('resetField', { name: label }),
          'data-focus': `${name} reset`,
        }),
    ],
    error: refusal && refusalNote(form, refusal),
  }
}

export function fieldRow(form, section, field, greyed) {
  const asOnButtons = (code) =>
    field.input.options?.map(String).includes(code) ? named('value', code) : code
  const { name, helpId, control, origin, error } = fieldParts(form, section, field, greyed)
  const help = field.help && h('p.help', { id: helpId }, withCode(say(field.help), asOnButtons))
  return h(
    'div.field',
    { 'data-name': name, 'data-greyed': greyed, 'data-wide': control.matches('textarea, .routes') },
    h(
      'div.field-words',
      { title: form.compact ? help?.textContent : null },
      h('div.field-title', null, h('span.label', null, say(field.label)), origin),
      help,
    ),
    control,
    error,
  )
}
