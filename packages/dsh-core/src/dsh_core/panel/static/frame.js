// The frame of a page of our own: the top bar, the language and the theme.
import { button, fill, h, styleSheet } from './dom.js'
import { currentLanguage, locale, setLanguage, t } from './words.js'

export const pageData = JSON.parse(document.getElementById('data').textContent)

const icon = (selector, d) =>
  h(`svg${selector}`, { viewBox: '0 0 24 24', 'aria-hidden': true }, h('path', { d }))

function preference(name, value) {
  try {
    if (value) localStorage.setItem(`dsh-plugins.${name}`, value)
    return localStorage.getItem(`dsh-plugins.${name}`)
  } catch {
    return value // Browsers may deny storage, above all to a file.
  }
}

/** Draws `content()` under the bar, which also holds `links()`. Returns a function to redraw. */
export function startPage(content, links = () => []) {
  const root = document.documentElement
  root.classList.add('own-page')
  root.style.colorScheme = preference('theme') ?? 'light dark'
  document.adoptedStyleSheets = [styleSheet()]
  setLanguage(
    preference('language') ??
      (pageData.language === 'auto' ? navigator.language : pageData.language),
  )
  const panel = document.body.appendChild(h('div.panel'))

  function switchTheme() {
    const chosen = root.style.colorScheme
    const dark =
      chosen === 'dark' ||
      (chosen !== 'light' && matchMedia('(prefers-color-scheme: dark)').matches)
    root.style.colorScheme = preference('theme', dark ? 'light' : 'dark')
  }

  function switchLanguage() {
    setLanguage(preference('language', currentLanguage() === 'zh' ? 'en' : 'zh'))
    draw()
    panel.querySelector('.language').focus()
  }

  function draw() {
    root.lang = locale()
    const bar = h(
      'div.bar',
      null,
      h('span.brand', null, icon('.logo', 'M4 16l5-8 5 9 6-10'), h('span', null, 'dsh-plugins')),
      h('nav.grow', null, links()),
      button('.plain.language', t('otherLanguage'), switchLanguage),
      button('.plain', icon('.icon', 'M20 14.5A8 8 0 0 1 9.5 4 8 8 0 1 0 20 14.5z'), switchTheme, {
        'aria-label': t('theme'),
        title: t('theme'),
      }),
    )
    fill(panel, h('header.top', null, bar), h('main', null, content()))
  }

  draw()
  return draw
}
