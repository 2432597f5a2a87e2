// Builds elements. Strings only ever become text nodes, so nothing that a model wrote is parsed.
import { t } from './words.js'

const SVG_TAGS = new Set(['svg', 'path', 'line', 'text', 'circle', 'rect'])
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
  // Gathered first, since a long text may have more marks than a call can have arguments.
  const content = document.createDocumentFragment()
  for (const child of children.flat(Infinity)) if (child || child === 0) content.append(child)
  element.replaceChildren(content)
  return element
}

export const button = (selector, label, onclick, attributes) =>
  h(`button${selector}`, { type: 'button', onclick, ...attributes }, label)

export const NOT_BLANK = '.*\\S.*'
/** `text` as a regular expression that matches only itself. */
export const literally = (text) => text.replace(/[^\w]/g, '\\$&')

export const empty = (text) => h('p.empty', null, text)
export const loading = () => h('p.empty.loading', null, t('loading'))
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

/** `text`, with each of the query's words marked. */
export function marked(text, query) {
  const words = (query ?? '').split(/\s+/).filter(Boolean)
  if (!words.length) return text
  const parts = text.split(new RegExp(`(${words.map(literally).join('|')})`, 'i'))
  return parts.map((part, at) => (at % 2 ? h('mark', null, part) : part))
}

/** An element that shows what `load` resolves to, or why it failed and a button to try again. */
export function awaited(load) {
  const element = h('div')
  function attempt() {
    fill(element, loading()).setAttribute('aria-busy', true)
    load()
      .then((content) => fill(element, content))
      .catch((error) => fill(element, problem(error.message), button('', t('retry'), attempt)))
      .finally(() => element.removeAttribute('aria-busy'))
  }
  attempt()
  return element
}

export function styleSheet() {
  const sheet = new CSSStyleSheet()
  sheet.replaceSync(STYLE)
  return sheet
}
