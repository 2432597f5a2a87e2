// Updates a page in place: only what has changed is drawn again, so scroll and open entries stay.
import { button, empty, h } from './dom.js'
import { t } from './words.js'

export const PAGE_SIZE = 50
const FOCUSABLE = 'a, button, summary, select, [tabindex]'
const drawnFrom = new WeakMap()

function replaceKeepingState(old, fresh) {
  const folds = fresh.querySelectorAll('details')
  old.querySelectorAll('details').forEach((fold, at) => folds[at] && (folds[at].open ||= fold.open))
  const focused = [...old.querySelectorAll(FOCUSABLE)].indexOf(old.getRootNode().activeElement)
  old.replaceWith(fresh)
  fresh.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true })
}

/** Makes the children of `list` show `items`, each of which has a `key`. */
export function patchList(list, items, draw) {
  const known = new Map([...list.children].map((child) => [drawnFrom.get(child).key, child]))
  const wanted = items.map((item) => {
    const json = JSON.stringify(item)
    const old = known.get(item.key)
    known.delete(item.key)
    if (old && drawnFrom.get(old).json === json) return old
    const fresh = draw(item)
    drawnFrom.set(fresh, { key: item.key, json })
    if (old) replaceKeepingState(old, fresh)
    return fresh
  })
  for (const gone of known.values()) gone.remove()
  wanted.forEach((child, at) => {
    if (list.children[at] !== child) list.insertBefore(child, list.children[at] ?? null)
  })
  list.hidden = !items.length
}

/** A part of a page that `show(data)` draws again if the data has changed. */
export function region(draw) {
  const element = h('div')
  const show = (data) => patchList(element, [{ data }], () => h('div', null, draw(data)))
  return { element, show }
}

/** A long list that grows a page at a time. `show(items, words)` says `words` if it is empty. */
export function growingList(selector, draw) {
  const list = h(selector, { hidden: true })
  const nothing = region((words) => words && empty(words))
  const more = button('.more', '', showMore, { hidden: true })
  let all = []
  let count = PAGE_SIZE

  function show(items, words) {
    // New items at the top must not push out one that is being read.
    const last = all[count - 1]?.key
    const pushedTo = items.findIndex((item) => item.key === last) + 1
    count = pushedTo > count + PAGE_SIZE ? count : Math.max(count, pushedTo)
    all = items
    patchList(list, all.slice(0, count), draw)
    more.hidden = all.length <= count
    more.textContent = t('more', { count: all.length - count })
    nothing.show(all.length ? null : words)
  }

  function showMore() {
    const first = count
    count += PAGE_SIZE
    show(all)
    list.children[first].querySelector(FOCUSABLE)?.focus()
  }

  return { element: h('div', null, list, more, nothing.element), show }
}
