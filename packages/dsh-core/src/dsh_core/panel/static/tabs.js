// Tabs whose choice is the place's `tab`. Each view is made once, and so keeps its state.
import { button, fill, h, loading } from './dom.js'
import { t } from './words.js'

/** `makers` gives by key a function that makes the tab's view. The first is the usual one. */
export function tabsFor(place, makers) {
  const keys = Object.keys(makers)
  const views = new Map()
  const body = h('div.tab-body', { role: 'tabpanel' })
  const current = () => (keys.includes(place.get('tab')) ? place.get('tab') : keys[0])

  function choose(at) {
    if (keys[at] !== current()) place.go({ tab: at ? keys[at] : null })
    buttons[at].focus()
  }

  const buttons = keys.map((key, at) =>
    button('', t(key), () => choose(at), {
      role: 'tab',
      onkeydown(event) {
        const move = { ArrowRight: 1, ArrowLeft: keys.length - 1 }[event.key]
        if (move) choose((at + move) % keys.length)
      },
    }),
  )

  function move() {
    const key = current()
    buttons.forEach((tab, at) => {
      tab.setAttribute('aria-selected', keys[at] === key)
      tab.tabIndex = keys[at] === key ? 0 : -1
    })
    if (!views.has(key)) views.set(key, { ...makers[key](), waiting: loading() })
    const view = views.get(key)
    if (view.element.parentNode !== body) fill(body, view.waiting, view.element)
    body.setAttribute('aria-label', t(key))
    view.move?.()
  }

  async function update(summary) {
    buttons.forEach((tab, at) => {
      const count = summary.counts[keys[at]]
      if (count > 0) fill(tab, t(keys[at]), h('span.count', null, count))
    })
    const view = views.get(current())
    await view.update(summary)
    view.waiting.hidden = true
  }

  return { elements: [h('div.tabs', { role: 'tablist' }, buttons), body], move, update }
}
