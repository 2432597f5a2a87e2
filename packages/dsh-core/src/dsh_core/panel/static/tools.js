// Search, and the plugins' other read-only tools.
import { NOT_BLANK, awaited, empty, fill, folded, h, literally, paged, problem } from './dom.js'
import { inputFor } from './inputs.js'
import { compactionCard, fileEntries, outcome } from './memory.js'
import { entryHolds, searchable, timelineEntry } from './timeline.js'
import { t } from './words.js'

/** A search box over `find(query)`, which resolves to what to show. */
export function searchView(find) {
  const results = h('div', { 'aria-live': 'polite' })
  const box = h('input.grow', {
    type: 'search',
    required: true,
    pattern: NOT_BLANK,
    placeholder: t('searchHint'),
    'aria-label': t('search'),
  })
  function onsubmit(event) {
    event.preventDefault()
    fill(
      results,
      awaited(async () => find(box.value.trim())),
    )
  }
  return [
    h('form.toolbar', { onsubmit, role: 'search' }, box, h('button.primary', null, t('search'))),
    results,
  ]
}

const takesQuery = (tool) =>
  tool.arguments.some(({ name }) => name === 'query') &&
  tool.arguments.every(({ name, required }) => name === 'query' || !required)

/** Each plugin's first tool that needs nothing but a query. */
export const searchToolsOf = (tools) =>
  [...Map.groupBy(tools.filter(takesQuery), (tool) => tool.plugin).values()].map(([first]) => first)

function hits({ text, error }, query) {
  if (error !== undefined) return problem(error)
  const words = new RegExp(`(${query.split(/\s+/).map(literally).join('|')})`, 'i')
  const marked = (line) =>
    line.split(words).map((part, at) => (at % 2 ? h('mark', null, part) : part))
  return h(
    'pre.text.hits',
    null,
    text.split('\n').map((line) => h('span', null, marked(line))),
  )
}

export const searchWithTools = (tools, run) => (query) =>
  Promise.all(
    tools.map(async ({ name, plugin }) =>
      h(
        'section.card.padded',
        null,
        h('h2', null, plugin),
        hits(await run(name, { query }), query),
      ),
    ),
  )

/** Without a server or a search tool: plain matching in what the page holds. */
export const searchInPage = (page, read) => (typed) => {
  const query = typed.toLowerCase()
  const holds = (value) => searchable(value).includes(query)
  const found = [
    [
      'ol',
      page.compactions.filter(({ summary, checks }) =>
        holds([summary, checks.map(({ data }) => data)]),
      ),
      (one) => compactionCard(one),
    ],
    [
      'ol.card.rows',
      page.files.filter(({ name, text }) => holds([name, text ?? ''])),
      fileEntries(read),
    ],
    [
      'ol.card.rows',
      page.timeline.filter((entry) => entryHolds(entry, query)),
      (one) => timelineEntry(one),
    ],
  ].filter(([, items]) => items.length)
  return found.length ? found.map((group) => paged(...group)) : empty(t('noMatch'))
}

function toolForm(tool, run) {
  const values = {}
  const result = h('div', { 'aria-live': 'polite' })
  function argument({ name, input, help, required }) {
    // Everything is typed or picked, so that "not set" can be told from "off".
    const choices =
      input.kind === 'switch' ? [true, false] : input.options?.filter((option) => option !== null)
    const change = (value) => (values[name] = value === '' || value === null ? undefined : value)
    const control = inputFor({
      input: choices ? { kind: 'select', options: [null, ...choices] } : input,
      value: null,
      change,
      attributes: { 'aria-label': name, required },
    })
    const words = h('div.field-words', null, h('code', null, name), help && h('p.help', null, help))
    return h('div.field', { 'data-wide': control.matches('textarea') }, words, control)
  }
  function onsubmit(event) {
    event.preventDefault()
    fill(
      result,
      awaited(async () => outcome(await run(tool.name, values))),
    )
  }
  const submit = h('button.primary', null, t('run'))
  return [
    h(
      'form.tool',
      { onsubmit },
      h('p', null, tool.description),
      tool.arguments.map(argument),
      submit,
    ),
    result,
  ]
}

export function toolsView(tools, run) {
  const heading = (tool) => [
    h('code', null, tool.name),
    h('span.what.help', null, tool.description),
  ]
  const entry = (tool) =>
    h(
      'li',
      null,
      folded('.entry', heading(tool), () => toolForm(tool, run)),
    )
  return h('ol.card.rows', null, tools.map(entry))
}
