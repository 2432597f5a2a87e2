// Finds words in all of a session, with what was compacted or shortened. A hit opens in its place.
import { empty, h, marked } from './dom.js'
import { messageLabel } from './message.js'
import { PAGE_SIZE, patchList, region } from './patch.js'
import { atRow, boxFor, numberAt, pager, placeLink } from './place.js'
import { named, t } from './words.js'

export function searchView(place, source) {
  const search = boxFor('.grow', place, 'q', t('searchHint'), { hit: null })
  const list = h('ol.card.rows', { hidden: true })
  const pages = pager((hit) => place.go({ hit }))
  const status = region(({ q, found, unsearched }) => [
    unsearched > 0 && h('p.note', null, t('unsearched', { count: unsearched })),
    found
      ? h('p.facts.sums', { role: 'status' }, t('hitCount', { count: found }))
      : empty(t(q ? 'noMatch' : 'searchHelp')),
  ])

  function hitRow(hit) {
    const { key, kind, step, excerpt, q } = hit
    const label = kind ? h('span.kind', { 'data-kind': kind }, named('kind', kind)) : messageLabel(hit)
    const heading = h('span.hit-head', null, h('span.step', null, t('stepNumber', { step })), label)
    const text = h('span.excerpt', null, marked(excerpt, q))
    return h('li', null, placeLink('.hit', place, atRow(key), heading, text))
  }

  async function update() {
    const q = search.box.value.trim()
    const start = numberAt(place, 'hit')
    const nothing = { hits: [], found: 0 }
    const { hits, ...counts } = q ? await source.get('search', { q, start, count: PAGE_SIZE }) : nothing
    const rows = hits.map((hit) => ({ ...hit, q }))
    status.show({ q, ...counts })
    patchList(list, rows, hitRow)
    pages.show({ start, end: start + hits.length, total: counts.found })
  }

  const toolbar = h('div.toolbar', { role: 'search' }, search.box)
  const element = h('div', null, toolbar, status.element, list, pages.element)
  return { element, update, move: search.follow }
}
