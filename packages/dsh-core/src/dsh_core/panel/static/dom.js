// Builds elements. Strings only ever become text nodes, so nothing that a model wrote is parsed.
import { t } from './words.js'

const SVG_TAGS = new Set(['svg', 'path', 'line', 'text', 'circle'])
const PAGE_SIZE = 50
let lastId = 0

export const uniqueId = () => `e${++lastId}`

/** `h("p.note", {title}, child…)`. Keys that begin with `on` are listeners. */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split('.')
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag)
  if (classes.length) element.classList.add(...classes)
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value)
    else if (value === true || value === false) {
      if (name.startsWith('aria-')) element.setAttribute(name, value)
      else element.toggleAttribute(name, value)
    } else if (value != null) element.setAttribute(name, value)
  }
  return fill(element, children)
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0))
  return element
}

export const button = (selector, label, onclick, attributes) =>
  h(`button${selector}`, { type: 'button', onclick, ...attributes }, label)

export const NOT_BLANK = '.*\\S.*'
/** `text` as a regular expression that matches only itself. */
export const literally = (text) => text.replace(/[^\w]/g, '\\$&')

export const empty = (text) => h('p.empty', null, text)
export const problem = (text) => h('p.problem', { role: 'alert' }, text)
export const shown = (value) => (typeof value === 'string' ? value : JSON.stringify(value, null, 1))

/** Help text, with what stands in backticks as code. */
export const withCode = (text, rename = String) =>
  text.split('`').map((part, at) => (at % 2 ? h('code', null, rename(part)) : part))

/** A `<details>` whose content is made when it is first opened. */
export function folded(selector, summary, content, open = false) {
  const details = h(`details${selector}`, { open }, h('summary', null, summary))
  const build = () => details.append(h('div.unfolded', null, content()))
  if (open) build()
  else details.addEventListener('toggle', build, { once: true })
  return details
}

/** A long list, drawn a page at a time. */
export function paged(selector, items, draw) {
  const list = h(selector)
  const more = button('.more', '', () => {
    const first = list.children.length
    extend()
    list.children[first].querySelector('a, summary')?.focus()
  })
  function extend() {
    const start = list.children.length
    list.append(...items.slice(start, start + PAGE_SIZE).map(draw))
    const left = items.length - list.children.length
    more.hidden = !left
    more.textContent = t('more', { count: left })
  }
  extend()
  return [list, more]
}

/** An element that shows what `load` resolves to, or why it failed. */
export function awaited(load) {
  const element = h('div', { 'aria-busy': true }, h('p.empty.loading', null, t('loading')))
  load()
    .then((content) => fill(element, content))
    .catch((error) => fill(element, problem(error.message)))
    .finally(() => element.removeAttribute('aria-busy'))
  return element
}

/** Tabs, from `{key, label, count, draw}`. Each is drawn once, and keeps its state. */
export function tabs(entries, chosen, onChoose) {
  const body = h('div.tab-body', { role: 'tabpanel' })
  const drawn = new Map()
  const buttons = entries.map((entry, at) =>
    button(
      '',
      [entry.label, entry.count > 0 && h('span.count', null, entry.count)],
      () => show(at),
      {
        role: 'tab',
        onkeydown(event) {
          const move = { ArrowRight: 1, ArrowLeft: entries.length - 1 }[event.key]
          if (move) show((at + move) % entries.length).focus()
        },
      },
    ),
  )
  function show(at) {
    buttons.forEach((tab, index) => {
      tab.setAttribute('aria-selected', index === at)
      tab.tabIndex = index === at ? 0 : -1
    })
    if (!drawn.has(at)) drawn.set(at, entries[at].draw())
    fill(body, drawn.get(at)).setAttribute('aria-label', entries[at].label)
    onChoose(entries[at].key)
    return buttons[at]
  }
  show(
    Math.max(
      0,
      entries.findIndex((entry) => entry.key === chosen),
    ),
  )
  return [h('div.tabs', { role: 'tablist' }, buttons), body]
}

export function styleSheet() {
  const sheet = new CSSStyleSheet()
  sheet.replaceSync(STYLE)
  return sheet
}
