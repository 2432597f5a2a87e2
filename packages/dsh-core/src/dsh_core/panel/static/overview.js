// The opening page: was it worth it?
import { dollars, figureTiles, savingInWords } from './amounts.js'
import { daysPlot } from './days_plot.js'
import { empty, h, withCode } from './dom.js'
import { region } from './patch.js'
import { chipsFor } from './place.js'
import { locale, t } from './words.js'

const PERIODS = ['1', '7', '30', '90', 'all']
const ORIGINS = ['all', 'live', 'replays']
const COUNTED = ['steps', 'repairs', 'rescuedTurns', 'compactions']

const listLink = (only) => `#sessions&${new URLSearchParams(only)}`

export const unreadNote = (unread) =>
  unread > 0 && h('p.note', { role: 'status' }, t('unread', { count: unread }))

function accountInWords({ figures, replays, conversations }) {
  const { savedDollars, unpricedSteps } = figures
  const sides = { ours: dollars(figures.dollars), plain: dollars(figures.plainDollars) }
  const caveats = [
    t('howEstimated'),
    unpricedSteps > 0 && t('unpriced', { count: unpricedSteps }),
    replays > 0 && t('replaysCounted', { count: replays, total: conversations }),
  ]
  return h(
    'p.bill',
    null,
    savedDollars !== null && `${t('bothSides', sides)} `,
    h('span.caveats', null, withCode(caveats.filter(Boolean).join(' '))),
  )
}

function splitTable(title, by, rows) {
  const count = (number, selector = 'td') => h(selector, null, number.toLocaleString(locale()))
  const row = ({ name, conversations, figures }) =>
    h(
      'tr',
      null,
      h('th', { scope: 'row' }, h('a', { href: listLink({ [by]: name }) }, name || '—')),
      count(conversations),
      COUNTED.map((key) => count(figures[key], 'td.minor')),
      h('td', null, savingInWords(figures, true)),
      h('td', null, figures.savedDollars === null ? '—' : savingInWords(figures)),
    )
  const heading = (key) => h(COUNTED.includes(key) ? 'th.minor' : 'th', { scope: 'col' }, t(key))
  const headings = [title, 'sessions', ...COUNTED, 'tokens', 'money'].map(heading)
  return h(
    'section.card.split',
    { 'aria-label': t(title) },
    h('table', null, h('thead', null, h('tr', null, headings)), h('tbody', null, rows.map(row))),
  )
}

function storeCard({ home, bytes, stored }) {
  const size = (bytes / 1e6).toLocaleString(locale(), { maximumFractionDigits: 1 })
  return h(
    'section.card.padded.store',
    null,
    h('h2', null, t('storage')),
    h('p', null, t('storeSize', { size, count: stored }), ' ', h('code', null, home)),
    h('p.help', null, withCode(t('howToPrune'))),
  )
}

export function overviewView(call, place) {
  const choices = (names, group) => names.map((name) => [name, t(`${group}.${name}`)])
  const filters = region(({ period, origin, isMixed }) =>
    h(
      'div.toolbar',
      null,
      (isMixed || origin !== 'all') &&
        chipsFor(choices(ORIGINS, 'ran'), origin, (origin) => place.set({ origin })),
      chipsFor(choices(PERIODS, 'period'), period, (period) => place.set({ period })),
    ),
  )

  function daysCard(data) {
    const isPriced = data.figures.savedDollars !== null
    const measure = isPriced && data.measure !== 'tokens' ? 'money' : 'tokens'
    const measures = ['money', 'tokens'].map((name) => [name, t(name)])
    return h(
      'section.card.padded',
      null,
      h(
        'div.toolbar',
        null,
        h('h2.grow', null, t('savingByDay')),
        isPriced && chipsFor(measures, measure, (measure) => place.set({ measure })),
      ),
      daysPlot(data, measure === 'tokens', (day) => (location.hash = listLink({ day }))),
    )
  }

  const body = region((data) => {
    if (!data.stored) return empty(withCode(t('noSessions')))
    if (!data.days.length) return unreadNote(data.unread) || empty(t('quietPeriod'))
    return [
      unreadNote(data.unread),
      figureTiles(data.figures),
      accountInWords(data),
      daysCard(data),
      splitTable('agent', 'agent', data.agents),
      splitTable('modelUsed', 'route', data.models),
    ]
  })
  const store = region((data) => data.stored > 0 && storeCard(data))

  async function update() {
    const origin = place.get('origin') ?? 'all'
    const data = await call('GET', 'overview', { period: place.get('period') ?? '', origin })
    filters.show({ period: data.period, origin, isMixed: data.isMixed })
    body.show({ ...data, measure: place.get('measure') })
    if (data.unread) return true
    store.show({ ...(await call('GET', 'store')), stored: data.stored })
  }

  place.name(t('overview'))
  const title = h('h1.grow', { tabindex: -1 }, t('overview'))
  const top = h('div.page-head', null, title, filters.element)
  return { element: h('div', null, top, body.element, store.element), update }
}
