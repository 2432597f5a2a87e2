// The entry inside DSH, where `client.js` gives each view an element to live in.
import { h, styleSheet } from './dom.js'
import { liveSession } from './live.js'
import { serverAt } from './server.js'
import { providerSettings, sessionSettings, sharedSettings } from './settings.js'
import { refusalsFor } from './settings_form.js'
import { locale, setLanguage } from './words.js'

const server = serverAt(new URL('./', import.meta.url).href)
const sheets = [styleSheet()]
const VIEWS = {
  capsule: (id) => sessionSettings(server, id, { compact: true }),
  session: (id) => liveSession(server, id),
  settings: () => sharedSettings(server),
  provider: (id) => providerSettings(server, id),
}

/** Why changes were not saved. The capsule tells of them after their dialog has closed. */
export const unsaved = (session) => refusalsFor(session).map((refusal) => refusal.message)

/** `id` is a session's or a provider's. A shadow root keeps our styles and DSH's apart. */
export function mount(element, { view, id, language }) {
  setLanguage(language)
  const root = element.shadowRoot ?? element.attachShadow({ mode: 'open' })
  root.adoptedStyleSheets = sheets
  // DSH cannot see that the target is a text box, and would take typing for its shortcuts.
  const onkeydown = (event) =>
    event.key === 'Escape' || event.key === 'Tab' || event.stopPropagation()
  root.replaceChildren(
    h('div.panel', { 'data-view': view, lang: locale(), onkeydown }, VIEWS[view](id)),
  )
}
