// The entry inside DSH, where `client.js` gives each view an element to live in.
import { h, styleSheet } from './dom.js'
import { liveSession } from './live.js'
import { serverAt } from './server.js'
import { providerSettings, sessionSettings, sharedSettings } from './settings.js'
import { locale, setLanguage } from './words.js'

const server = serverAt(new URL('./', import.meta.url).href)
const sheets = [styleSheet()]
const VIEWS = {
  capsule: (id, onSaved) => sessionSettings(server, id, { compact: true, onSaved }),
  session: (id, onSaved) => liveSession(server, id, { onSaved }),
  settings: () => sharedSettings(server),
  provider: (id) => providerSettings(server, id),
}

/** `id` is a session's or a provider's. A shadow root keeps our styles and DSH's apart. */
export function mount(element, { view, id, language, onSaved }) {
  setLanguage(language)
  const root = element.shadowRoot ?? element.attachShadow({ mode: 'open' })
  root.adoptedStyleSheets = sheets
  // DSH cannot see that the target is a text box, and would take typing for its shortcuts.
  const onkeydown = (event) =>
    event.key === 'Escape' || event.key === 'Tab' || event.stopPropagation()
  root.replaceChildren(
    h('div.panel', { 'data-view': view, lang: locale(), onkeydown }, VIEWS[view](id, onSaved)),
  )
}
