// One input per kind of value. Each calls `change(value)`, with null for "not set".
import { button, h, shown } from './dom.js'
import { named, t } from './words.js'

const MAX_SEGMENTS = 4

function switchInput({ value, change, attributes }) {
  const own = { role: 'switch', 'aria-checked': Boolean(value) }
  return button('.switch', '', () => change(!value), { ...attributes, ...own })
}

function selectInput({ input: { options }, value, change, attributes }) {
  const onchange = (event) => change(options[event.target.selectedIndex])
  const entry = (option) => h('option', { selected: option === value }, named('value', option))
  return h('select', { ...attributes, onchange }, options.map(entry))
}

function choiceInput({ input, value, change, attributes }) {
  if (input.options.length > MAX_SEGMENTS) return selectInput({ input, value, change, attributes })
  const rank = (option) => (option === true) - (option === false) // Off, then the rest, then On.
  const options = input.options.toSorted((a, b) => rank(a) - rank(b))
  const segment = (option) =>
    button('', named('value', option), () => change(option), {
      'aria-pressed': option === value,
      'data-focus': `${attributes['data-focus']} ${option}`,
      disabled: attributes.disabled,
    })
  const group = { role: 'group', 'aria-label': attributes['aria-label'] }
  return h('div.segments', group, options.map(segment))
}

/** `refused` is text that could not be saved. It stays in the box, to be corrected. */
function typedInput(selector, text, parse, { change, refuse, refused, attributes }, own) {
  const element = h(selector, { spellcheck: 'false', ...attributes, ...own })
  element.value = refused ?? text
  function commit() {
    try {
      const value = parse(element.value)
      delete element.dataset.edited
      change(value, element.value)
    } catch {
      element.setCustomValidity(t('badJson'))
      element.title = t('badJson')
      delete element.dataset.edited
      refuse?.(t('badJson'), element.value)
    }
  }
  element.addEventListener('input', () => {
    element.setCustomValidity('')
    element.dataset.edited = 'yes'
  })
  // Not on "change": a box that is moved while someone types in it would never report one.
  element.addEventListener('blur', () => {
    if (element.dataset.edited && !element.dataset.moving) commit()
  })
  element.addEventListener('keydown', ({ key, isComposing }) => {
    const enters = key === 'Enter' && element.matches('input')
    // Escape closes the dialog that holds the box, and not every browser reports that as a blur.
    const isDue = element.dataset.edited ? enters || key === 'Escape' : enters && refused != null
    if (isDue && !isComposing) commit()
  })
  return element
}

const rowsFor = (text) =>
  Math.min(8, Math.max(2, text.split('\n').length, Math.ceil(text.length / 80)))

function textInput(options) {
  const text = `${options.value ?? ''}`
  const long = text.length > 60 || text.includes('\n')
  return typedInput(
    long ? 'textarea' : 'input',
    text,
    String,
    options,
    long ? { rows: rowsFor(text) } : {},
  )
}

// The server parses the number, and says what is wrong with it.
const numberInput = (options) =>
  typedInput('input.number', `${options.value ?? ''}`, (text) => text.trim() || null, options, {
    inputmode: 'decimal',
  })

function linesInput(options) {
  const text = (options.value ?? []).join('\n')
  const parse = (typed) =>
    typed
      .split('\n')
      .map((line) => line.trim())
      .filter(Boolean)
  return typedInput('textarea', text, parse, options, {
    rows: rowsFor(text),
    placeholder: t('onePerLine'),
  })
}

function jsonInput(options) {
  const { value } = options
  const text = value == null ? '' : typeof value === 'string' ? JSON.stringify(value) : shown(value)
  const parse = (typed) => (typed.trim() ? JSON.parse(typed) : null)
  return typedInput('textarea', text, parse, options, { rows: rowsFor(text), placeholder: 'JSON' })
}

const INPUTS = {
  switch: switchInput,
  choice: choiceInput,
  select: selectInput,
  text: textInput,
  number: numberInput,
  lines: linesInput,
}

export const inputFor = (options) => (INPUTS[options.input.kind] ?? jsonInput)(options)
