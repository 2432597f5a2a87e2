// Where the reader is: the view, its tab and its filters. A page of our own keeps it in its address.
// `set` changes it, and `go` also leaves a way back. `onMove` is told of both.
import { button, h } from './dom.js'
import { PAGE_SIZE, region } from './patch.js'
import { t } from './words.js'

const SAVE_SCROLL_MS = 200

function changed(values, changes) {
  const result = new URLSearchParams(values)
  for (const [name, value] of Object.entries(changes)) {
    if (value === null || value === '') result.delete(name)
    else result.set(name, value)
  }
  return result
}

/** For a page inside DSH, whose address is not ours. */
export function placeInMemory() {
  let values = new URLSearchParams()
  const place = { get: (name) => values.get(name), href: () => '#', name() {}, arrive() {} }
  place.set = place.go = (changes) => {
    values = changed(values, changes)
    place.onMove?.()
  }
  return place
}

export function placeInAddress(titled) {
  const values = () => new URLSearchParams(location.hash.slice(1))
  const href = (changes) => `#${changed(values(), changes)}`.replace(/=(?=&|$)/g, '')
  let isTravelling = true
  let timer

  function remember() {
    clearTimeout(timer)
    const focus = document.activeElement?.getAttribute('href')
    if (!isTravelling) history.replaceState({ scroll: scrollY, focus }, '')
  }

  const place = {
    get: (name) => values().get(name),
    href,
    set(changes) {
      history.replaceState(history.state, '', href(changes))
      place.onMove?.()
    },
    go(changes) {
      remember()
      history.pushState(null, '', href(changes))
      place.onMove?.()
    },
    name: (words) => (document.title = titled(words)),
    /** The view is drawn. After a reload or Back, the reader returns to where they were. */
    arrive() {
      if (!isTravelling) return
      isTravelling = false
      const { scroll, focus } = history.state ?? {}
      const link = focus && document.querySelector(`main a[href="${CSS.escape(focus)}"]`)
      if (link) link.focus({ preventScroll: true })
      else if (document.activeElement === document.body)
        document.querySelector('h1')?.focus({ preventScroll: true })
      if (scroll !== undefined) scrollTo(0, scroll)
    },
  }
  history.scrollRestoration = 'manual'
  addEventListener('click', remember, true)
  addEventListener('beforeunload', remember)
  addEventListener('scroll', () => {
    clearTimeout(timer)
    timer = setTimeout(remember, SAVE_SCROLL_MS)
  })
  addEventListener('popstate', () => {
    isTravelling = true
    place.onTravel()
  })
  place.onTravel = () => place.onMove?.()
  return place
}

/** A link to another place in the same view. */
export function placeLink(selector, place, changes, ...content) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return
    event.preventDefault()
    place.go(changes)
  }
  return h(`a${selector}`, { href: place.href(changes), onclick }, content)
}

/** The changes that open the conversation at the row with this key. */
export const atRow = (key) => ({ tab: null, at: key, from: null })

export const numberAt = (place, name) => Math.max(0, Number.parseInt(place.get(name)) || 0)

/** A box whose text is the place's value `name`. `follow()` shows that value after Back. */
export function boxFor(selector, place, name, label, alsoChanges) {
  const oninput = () => place.set({ [name]: box.value, ...alsoChanges })
  const attributes = { type: 'search', placeholder: label, 'aria-label': label, maxlength: 1000 }
  const box = h(`input${selector}`, { ...attributes, oninput })
  function follow() {
    const value = place.get(name) ?? ''
    if (box.value !== value) box.value = value
  }
  return { box, follow }
}

/** Buttons of which one is pressed, from `[value, label]`. */
export const chipsFor = (choices, chosen, choose) =>
  h(
    'div.chips',
    null,
    choices.map(([value, label]) =>
      button('.chip', label, () => choose(value), { 'aria-pressed': value === chosen }),
    ),
  )

/** Says what a list is narrowed to, and ends that when pressed. */
export const narrowedChip = (place, name, words) =>
  button('.chip', `${words} ×`, () => place.set({ [name]: null, start: null }), {
    'aria-pressed': true,
  })

/** Moves through a list that the server gives a page at a time. Show it `{start, end, total}`. */
export const pager = (moveTo) =>
  region(({ start, end, total }) => {
    const move = (key, to, disabled) => button('', t(key), () => moveTo(to), { disabled })
    return (
      (start > 0 || end < total) &&
      h(
        'div.pager',
        null,
        move('firstPage', 0, !start),
        move('previousPage', Math.max(0, start - PAGE_SIZE), !start),
        h('span.help', null, t('range', { start: Math.min(start + 1, end), end, total })),
        move('nextPage', end, end >= total),
        move('lastPage', Math.max(0, total - PAGE_SIZE), end >= total),
      )
    )
  })
