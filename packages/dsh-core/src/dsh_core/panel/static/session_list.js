// The stored sessions, one row for each conversation.
import { savingInWords } from './amounts.js'
import { empty, folded, h, withCode } from './dom.js'
import { branchLine, countsInWords, dateOf, sessionFacts, titleOf } from './facts.js'
import { unreadNote } from './overview.js'
import { patchList, region } from './patch.js'
import { boxFor, narrowedChip, numberAt, pager } from './place.js'
import { t } from './words.js'

const ORDERS = ['newest', 'oldest', 'size', 'saving', 'loss']
const NARROWED_BY = ['agent', 'route', 'day']

export const sessionLink = (session, more) => `#${new URLSearchParams({ session, ...more })}`

function sessionRow(row) {
  const { id, figures, branches, branchCount } = row
  const branch = (one) =>
    h('a.branch', { href: sessionLink(id, { branch: one.id }) }, branchLine(one))
  return h(
    'li',
    null,
    h(
      'a.session-row',
      { href: sessionLink(id) },
      h('span.title', null, titleOf(row)),
      figures ? savingInWords(figures) : h('span'),
      h('span.facts', null, sessionFacts(row), countsInWords(row)),
      h('span.by', null, dateOf(row)),
    ),
    branchCount > 1 &&
      folded('.branches', t('branchCount', { count: branchCount }), () => branches.map(branch)),
  )
}

export function sessionListView(call, place) {
  const filter = boxFor('.grow', place, 'q', t('findSessions'), { start: null })
  const order = h(
    'select',
    { 'aria-label': t('sortBy'), onchange: () => place.set({ sort: order.value, start: null }) },
    ORDERS.map((value) => h('option', { value }, t(`sort.${value}`))),
  )
  const list = h('ol.card.rows', { hidden: true })
  const pages = pager((start) => {
    place.go({ start: start || null })
    scrollTo(0, 0)
  })
  const status = region(({ stored, found, figures, unread }) => {
    if (!stored) return empty(withCode(t('noSessions')))
    const sums = [t('sessionCount', { count: found }), countsInWords({ figures })]
    const spaced = sums.map((part) => h('span.facts', null, part))
    const line = h('div.facts.sums', { role: 'status' }, spaced, savingInWords(figures))
    return [unreadNote(unread), found ? line : empty(t('noMatch'))]
  })

  const narrowing = () =>
    NARROWED_BY.map((name) => [name, place.get(name)]).filter(([, value]) => value)
  const chips = region((only) => only.map(([name, value]) => narrowedChip(place, name, value)))

  function move() {
    chips.show(narrowing())
    filter.follow()
    order.value = ORDERS.includes(place.get('sort')) ? place.get('sort') : ORDERS[0]
  }

  async function update() {
    const start = numberAt(place, 'start')
    const query = { q: filter.box.value, sort: order.value, start, ...Object.fromEntries(narrowing()) }
    const { sessions, ...totals } = await call('GET', 'sessions', query)
    const rows = sessions.map((row) => ({ ...row, key: row.id }))
    status.show(totals)
    patchList(list, rows, sessionRow)
    pages.show({ start, end: start + rows.length, total: totals.found })
    return totals.unread > 0
  }

  place.name(t('sessions'))
  const toolbar = h('div.toolbar', null, filter.box, chips.element, order)
  const top = [h('h1', { tabindex: -1 }, t('sessions')), toolbar]
  return { element: h('div.list-page', null, top, status.element, list, pages.element), move, update }
}
