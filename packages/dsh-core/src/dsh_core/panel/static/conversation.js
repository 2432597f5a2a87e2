// The conversation a page at a time, with each repair, notice and failure in its place.
import { empty, h } from './dom.js'
import { messageRow } from './message.js'
import { PAGE_SIZE, patchList, region } from './patch.js'
import { numberAt, pager } from './place.js'
import { timelineEntry } from './timeline.js'
import { t } from './words.js'

const ROWS_ABOVE_A_TARGET = 3
const MOST_ROWS = 1000
const RUNNING_SECONDS = 3600

const isRunning = ({ isReplay, time }) => !isReplay && Date.now() / 1000 - time < RUNNING_SECONDS

export function conversationView(place, source) {
  const list = h('ol.card.rows.conversation', { hidden: true })
  const nothing = region((isEmpty) => isEmpty && empty(t('noMessages')))
  const states = new Map()
  const pagers = [pager(turnTo), pager(turnTo)]
  let usualStart
  let last = {}
  let hasMoved = true
  let hasShownRepair = false

  function turnTo(from) {
    place.go({ from, at: null })
    if (list.getBoundingClientRect().top < 0) pagers[0].element.scrollIntoView()
  }

  function draw(row) {
    if (!states.has(row.key)) states.set(row.key, {})
    const loadWhole = async () => (await source.get('row', { key: row.key })).row
    const isFirstRepair = row.kind === 'repair' && !hasShownRepair
    hasShownRepair ||= isFirstRepair
    const element = row.kind
      ? timelineEntry(row, { place, source, open: row.isTarget || isFirstRepair })
      : messageRow(row, states.get(row.key), loadWhole)
    element.dataset.key = row.key
    if (row.isTarget) element.setAttribute('aria-current', true)
    return element
  }

  async function findTarget() {
    const key = place.get('at')
    if (!key) return null
    return source.get('row', { key }).catch((error) => {
      if (error.status !== 404) throw error
    })
  }

  /** A session that is running opens at its end. */
  async function startFor(target, heading) {
    if (place.get('from') !== null) return numberAt(place, 'from')
    if (target) return Math.max(0, target.position - ROWS_ABOVE_A_TARGET)
    if (usualStart === undefined && isRunning(heading)) {
      const { total } = await source.get('conversation', { start: 0, count: 0 })
      usualStart = Math.max(0, total - PAGE_SIZE)
    }
    return (usualStart ??= 0)
  }

  /** A page that reaches the end grows with the conversation. */
  function countFor(start) {
    if (start !== last.start) return PAGE_SIZE
    const count = last.end - start
    return Math.min(last.end >= last.total ? count + PAGE_SIZE : Math.max(count, PAGE_SIZE), MOST_ROWS)
  }

  function goToTarget() {
    const element = list.querySelector(':scope > [aria-current]')
    // Someone who moves through the tabs stays there.
    if (!element || list.getRootNode().activeElement?.role === 'tab') return
    element.tabIndex = -1
    element.focus({ preventScroll: true })
    const mark = element.querySelector('mark')
    ;(mark ?? element).scrollIntoView({ block: mark ? 'center' : 'start' })
  }

  async function update({ heading }) {
    const target = await findTarget()
    const start = await startFor(target, heading)
    const { rows, total } = await source.get('conversation', { start, count: countFor(start) })
    if (target && rows[target.position - start])
      rows[target.position - start] = { ...target.row, isTarget: true, query: place.get('q') }
    patchList(list, rows, draw)
    last = { start, end: start + rows.length, total }
    for (const one of pagers) one.show(last)
    nothing.show(!total)
    if (hasMoved) goToTarget()
    hasMoved = false
  }

  const element = h('div', null, pagers[0].element, list, nothing.element, pagers[1].element)
  return { element, update, move: () => (hasMoved = true) }
}
