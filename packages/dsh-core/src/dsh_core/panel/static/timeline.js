// What the plugins did, in order.
import { awaited, button, folded, h, problem, shown } from './dom.js'
import { growingList, region } from './patch.js'
import { atRow, boxFor, chipsFor, placeLink } from './place.js'
import { dateAndTime, named, say, t } from './words.js'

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

const isLong = (text) => text.length > SHORT_TEXT || text.includes('\n')

/** `{text}` or `{error}`, from a file or a tool. */
export const outcome = ({ text, error, isGone }) =>
  error === undefined
    ? h('pre.text', { tabindex: 0 }, text)
    : problem(isGone ? t('fileGone') : error)

export const fileContent = (source, { key }) =>
  awaited(async () => outcome(await source.get('file', { key })))

/** Functions that each draw a part of what an entry unfolds to. */
function detailsOf({ text, data, file }, source) {
  const { before, after, brief, total, count, ...rest } = data
  const fact = ([name, value]) =>
    h('div', null, h('dt', null, name), h('dd', null, h('pre', null, shown(value))))
  function comparison() {
    const [old, now] = [asBlocks(before), asBlocks(after)]
    return h('div.sides', null, side(t('before'), old, now, 'del'), side(t('after'), now, old, 'ins'))
  }
  const recorded = () => h('dl.data', null, Object.entries(rest).map(fact))
  return [
    isLong(say(text)) && (() => h('pre.text', null, say(text))),
    before !== undefined && after !== undefined && comparison,
    file && (() => fileContent(source, file)),
    Object.keys(rest).length > 0 && (() => folded('.part.help', t('recordedData'), recorded)),
  ].filter(Boolean)
}

/** With `linked`, its step leads to the entry's place in the conversation. */
export function timelineEntry(entry, { place, source, open, linked }) {
  const { key, kind, text, plugin, step, time, branch, hasTexts } = entry
  const stepWords = t('stepNumber', { step })
  const toFiles = { tab: 'files', step, file: null }
  const heading = [
    linked
      ? placeLink('.step', place, atRow(key), stepWords)
      : h('span.step', { title: time && dateAndTime(time) }, stepWords),
    h('span.kind', { 'data-kind': kind }, named('kind', kind)),
    h('span.what', null, say(text).slice(0, 400)),
    hasTexts && placeLink('.link', place, toFiles, t('showTexts')),
    branch && placeLink('.link', place, { branch, at: null, from: null }, t('onOtherBranch')),
    h('span.by', null, plugin),
  ]
  const parts = detailsOf(entry, source)
  const row = parts.length
    ? folded('.entry', heading, () => parts.map((draw) => draw()), open)
    : h('div.entry.flat', null, heading)
  return h('li.report', null, row)
}

/** Every text in a value, to search in. */
export function textsIn(value) {
  if (typeof value !== 'object' || !value) return typeof value === 'string' ? value : ''
  const items = Object.entries(value).filter(([name]) => name !== 'type')
  return items.map(([, item]) => textsIn(item)).filter(Boolean).join('\n')
}

export function holdsWords(text, query) {
  const lower = text.toLowerCase()
  return query.toLowerCase().split(/\s+/).every((word) => lower.includes(word))
}

export function timelineView(place, source) {
  const filter = boxFor('', place, 'filter', t('filter'))
  const isOldestFirst = () => place.get('order') === 'oldest'
  const order = button('.link', '', () => place.set({ order: isOldestFirst() ? null : 'oldest' }))
  const chips = region(({ counts, kind }) => {
    const label = (words, count) => [words, h('span.count', null, count)]
    const kinds = counts.map(([own, count]) => [own, label(named('kind', own), count)])
    return chipsFor([[null, t('all')], ...kinds], kind, (kind) => place.set({ kind }))
  })
  const list = growingList('ol.card.rows', (entry) =>
    timelineEntry(entry, { place, source, linked: true }),
  )
  const toolbar = h('div.toolbar.filters', { hidden: true }, chips.element, order, filter.box)

  async function update() {
    const { entries } = await source.get('timeline')
    const kind = place.get('kind')
    const query = filter.box.value
    const counts = new Map()
    for (const entry of entries) counts.set(entry.kind, (counts.get(entry.kind) ?? 0) + entry.count)
    const found = entries.filter(
      (entry) =>
        (kind === null || entry.kind === kind) &&
        (!query || holdsWords(textsIn([entry.text, entry.plugin, entry.data]), query)),
    )
    toolbar.hidden = !entries.length
    chips.show({ counts: [...counts], kind })
    order.textContent = t(isOldestFirst() ? 'sort.oldest' : 'sort.newest')
    list.show(isOldestFirst() ? found : found.reverse(), t(entries.length ? 'noMatch' : 'quiet'))
  }

  return { element: h('div', null, toolbar, list.element), update, move: filter.follow }
}
