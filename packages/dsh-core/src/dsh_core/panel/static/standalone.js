// The entry for `dsh-plugins panel` and `serve`.
import { h } from './dom.js'
import { startPage } from './frame.js'
import { liveSession } from './live.js'
import { overviewView } from './overview.js'
import { placeInAddress } from './place.js'
import { serverAt } from './server.js'
import { sessionLink, sessionListView } from './session_list.js'
import { sharedSettings } from './settings.js'
import { revisionAt, watched } from './watch.js'
import { t } from './words.js'

const token = new URLSearchParams(location.search).get('token')
const server = serverAt('./', { Authorization: `Bearer ${token}` })
const address = placeInAddress((words) => `${words} · dsh-plugins`)
const SECTIONS = ['overview', 'sessions', 'settings']
let drawnView

const currentSection = () =>
  address.get('session')
    ? 'sessions'
    : (SECTIONS.find((name) => address.get(name) !== null) ?? SECTIONS[0])
const viewName = () => `${currentSection()} ${address.get('session')}`

function settingsView(call, place) {
  const onChoose = (provider) => place.set({ provider: provider ?? null })
  const form = sharedSettings(call, { provider: place.get('provider') ?? undefined, onChoose })
  place.name(t('settings'))
  const title = h('h1.page-title', { tabindex: -1 }, t('settings'))
  return { element: h('div', null, title, form), async update() {} }
}

function currentView() {
  drawnView = viewName()
  const session = address.get('session')
  if (session) return liveSession(server, session, { linkTo: sessionLink, place: address })
  const views = { overview: overviewView, sessions: sessionListView, settings: settingsView }
  return watched(views[currentSection()](server, address), address, revisionAt(server))
}

const navigationLinks = () =>
  SECTIONS.map((name) =>
    h('a', { href: `#${name}`, 'aria-current': name === currentSection() ? 'page' : null }, t(name)),
  )

const redraw = startPage(currentView, navigationLinks)
address.onTravel = () => {
  if (viewName() === drawnView && currentSection() !== 'settings') return address.onMove()
  redraw()
  scrollTo(0, 0)
}
