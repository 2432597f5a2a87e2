// What the plugins did, in order.
import { button, empty, fill, folded, h, paged, shown } from './dom.js'
import { dateAndTime, named, t } from './words.js'

const SHORT_TEXT = 90

/** `text`, with the stretch in which it differs from `other` marked. */
function difference(text, other, tag) {
  const most = Math.min(text.length, other.length)
  let [start, end] = [0, 0]
  while (start < most && text[start] === other[start]) start++
  while (end < most - start && text.at(-1 - end) === other.at(-1 - end)) end++
  // Whole words read better, and an emoji is never cut in two.
  const inWord = /[\w\ud800-\udfff]/
  if (start < text.length - end) {
    while (start > 0 && inWord.test(text[start - 1]) && inWord.test(text[start])) start--
    while (end > 0 && inWord.test(text.at(-end)) && inWord.test(text.at(-end - 1))) end--
  }
  const stop = text.length - end
  return [
    text.slice(0, start),
    start < stop && h(tag, null, text.slice(start, stop)),
    text.slice(stop),
  ]
}

const asBlocks = (value) =>
  (Array.isArray(value) ? value : [value]).map((block) =>
    typeof block?.text === 'string' ? block : { type: 'text', text: shown(block) },
  )

function side(title, blocks, others, tag) {
  const draw = (block) => {
    const alike = others.filter((other) => other.type === block.type)
    const twin =
      alike.find((other) => other.text === block.text) ??
      alike[blocks.filter((other) => other.type === block.type).indexOf(block)]
    const text = difference(block.text, twin?.text ?? '', tag)
    return h(
      'div.block',
      null,
      h('span.block-type', null, named('block', block.type)),
      h('pre', null, text),
    )
  }
  return h('div.side', null, h('h3', null, title), blocks.map(draw))
}

function detailsOf({ text, data }) {
  const { before, after, brief, ...rest } = data
  const compared = before !== undefined && after !== undefined
  const [old, now] = compared ? [asBlocks(before), asBlocks(after)] : []
  const fact = ([name, value]) =>
    h('div', null, h('dt', null, name), h('dd', null, h('pre', null, shown(value))))
  return [
    isLong(text) && h('pre.text', null, text),
    compared &&
      h('div.sides', null, side(t('before'), old, now, 'del'), side(t('after'), now, old, 'ins')),
    Object.keys(rest).length > 0 && h('dl.data', null, Object.entries(rest).map(fact)),
  ]
}

const isLong = (text) => text.length > SHORT_TEXT || text.includes('\n')

export function timelineEntry({ activity, step }, open) {
  const { kind, text, plugin, data, turn, time } = activity
  const where = `${t('position', { turn, step: activity.step })}\n${dateAndTime(time)}`
  const heading = [
    h('span.step', { title: where }, t('stepNumber', { step })),
    h('span.kind', { 'data-kind': kind }, named('kind', kind)),
    h('span.what', null, text.slice(0, 400)),
    h('span.by', null, plugin),
  ]
  const hasMore = isLong(text) || Object.keys(data).some((name) => name !== 'brief')
  const row = hasMore
    ? folded('.entry', heading, () => detailsOf(activity), open)
    : h('div.entry.flat', null, heading)
  return h('li', null, row)
}

/** Every text in a value, in lower case, to search in. */
export const searchable = (value) =>
  typeof value === 'object' && value
    ? Object.values(value).map(searchable).join('\n')
    : `${value}`.toLowerCase()

export const entryHolds = ({ activity: { text, plugin, data } }, query) =>
  searchable([text, plugin, data]).includes(query)

export function timelineView(entries) {
  if (!entries.length) return empty(t('quiet'))
  const counts = new Map()
  for (const { activity } of entries)
    counts.set(activity.kind, (counts.get(activity.kind) ?? 0) + 1)
  const state = { kind: null, query: '', newestFirst: true }
  const list = h('div')

  const chip = (kind, label, count) =>
    button('.chip', [label, h('span.count', null, count)], () => update({ kind }))
  const chips = new Map([[null, chip(null, t('all'), entries.length)]])
  for (const [kind, count] of counts) chips.set(kind, chip(kind, named('kind', kind), count))
  const order = button('.link', '', () => update({ newestFirst: !state.newestFirst }))
  const filter = h('input', {
    type: 'search',
    placeholder: t('filter'),
    'aria-label': t('filter'),
    oninput: () => update({ query: filter.value.trim().toLowerCase() }),
  })

  function update(change) {
    const { kind, query, newestFirst } = Object.assign(state, change)
    const found = entries.filter(
      (entry) =>
        (kind === null || entry.activity.kind === kind) && (!query || entryHolds(entry, query)),
    )
    if (newestFirst) found.reverse()
    for (const [own, element] of chips) element.setAttribute('aria-pressed', own === kind)
    order.textContent = t(newestFirst ? 'newestFirst' : 'oldestFirst')
    const firstRepair = found.find(({ activity }) => activity.kind === 'repair')
    const draw = (entry) => timelineEntry(entry, entry === firstRepair)
    fill(list, found.length ? paged('ol.card.rows', found, draw) : empty(t('noMatch')))
  }

  update()
  return [
    h('div.toolbar', null, h('div.chips.grow', null, [...chips.values()]), order, filter),
    list,
  ]
}
