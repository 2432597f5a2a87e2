// The list of routes to tick.
import { NOT_BLANK, h, literally } from './dom.js'
import { t } from './words.js'

const sameRoute = (a, b) => a.provider === b.provider && a.model === b.model
const isPattern = (route) => `${route.provider}${route.model}`.includes('*')

function covers(pattern, route) {
  const matches = (part) => {
    const pieces = pattern[part].split('*').map(literally)
    return new RegExp(`^${pieces.join('.*')}$`, 's').test(route[part])
  }
  return matches('provider') && matches('model')
}

export function routesInput({ value: ticked, change, attributes }, { routes, routesAreLive }) {
  // The list may have changed since it was drawn, so only this one entry is added or removed.
  const set = (route, on) =>
    change((now) => [...now.filter((other) => !sameRoute(other, route)), ...(on ? [route] : [])])
  const { disabled } = attributes
  const focusKey = (name) => `${attributes['data-focus']} ${name}`

  function tick(route, label = `${route.provider}/${route.model}`) {
    const own = ticked.some((other) => sameRoute(other, route))
    const pattern = !own && ticked.find((other) => covers(other, route))
    const box = h('input', {
      type: 'checkbox',
      checked: Boolean(own || pattern),
      disabled: disabled || Boolean(pattern),
      'data-focus': focusKey(JSON.stringify(route)),
      onchange: () => set(route, box.checked),
    })
    return h(
      'label.route',
      { title: pattern ? `${pattern.provider}/${pattern.model}` : null },
      box,
      label,
    )
  }

  const group = (selector, title, ticks) =>
    ticks.length > 0 && h(`fieldset${selector}`, null, h('legend', null, title), ticks)
  const providers = [...new Set(routes.map((route) => route.provider))]
  const modelsOf = (provider) => routes.filter((route) => route.provider === provider)
  const apart = ticked.filter((route) => !routes.some((other) => sameRoute(other, route)))

  const parts = ['provider', 'model'].map((name) =>
    h('input', {
      required: true,
      pattern: NOT_BLANK,
      disabled,
      placeholder: t(name),
      'aria-label': t(name),
      'data-focus': focusKey(name),
      oninput: ({ target }) => (target.dataset.edited = 'yes'),
    }),
  )
  function onsubmit(event) {
    event.preventDefault()
    for (const part of parts) delete part.dataset.edited
    set({ provider: parts[0].value.trim(), model: parts[1].value.trim() }, true)
  }

  return h(
    'div.routes',
    { role: 'group', 'aria-label': attributes['aria-label'] },
    !routes.length && h('p.help', null, t('noRoutes')),
    providers.map((name) =>
      group(
        '',
        name,
        modelsOf(name).map((route) => tick(route, route.model)),
      ),
    ),
    group(
      '',
      t('patterns'),
      apart.filter(isPattern).map((route) => tick(route)),
    ),
    group(
      '.unavailable',
      t(routesAreLive ? 'unavailable' : 'unseen'),
      apart.filter((route) => !isPattern(route)).map((route) => tick(route)),
    ),
    h(
      'form.add-route',
      { onsubmit },
      parts,
      h('button', { disabled, 'data-focus': focusKey('add') }, t('add')),
    ),
  )
}
