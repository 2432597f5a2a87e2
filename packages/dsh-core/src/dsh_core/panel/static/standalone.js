// The entry for `dsh-plugins panel` and `serve`.
import { awaited, empty, fill, h, paged, withCode } from './dom.js'
import { startPage } from './frame.js'
import { liveSession } from './live.js'
import { serverAt } from './server.js'
import { sessionFacts } from './session.js'
import { sharedSettings } from './settings.js'
import { dateAndTime, t } from './words.js'

const token = new URLSearchParams(location.search).get('token')
const server = serverAt('./', { Authorization: `Bearer ${token}` })
const sessionLink = (session) => `#${new URLSearchParams({ session })}`
const address = () => new URLSearchParams(location.hash.slice(1))
let openPlace = {}

function sessionRow(heading) {
  const title = h('span.what', null, heading.title || t('untitled'))
  const facts = h('span.facts', null, sessionFacts(heading), h('code', null, heading.id))
  const when = h('span.by', null, dateAndTime(heading.time))
  return h('li', null, h('a.session-row', { href: sessionLink(heading.id) }, title, when, facts))
}

async function sessionList() {
  const { sessions } = await server('GET', 'sessions')
  const title = h(
    'h1.grow',
    null,
    t('sessions'),
    sessions.length > 0 && h('span.count', null, sessions.length),
  )
  if (!sessions.length) return [title, empty(withCode(t('noSessions')))]
  const list = h('div')
  const label = t('filterSessions')
  const filter = h('input.roomy', {
    type: 'search',
    placeholder: label,
    'aria-label': label,
    oninput: update,
  })
  function update() {
    const query = filter.value.trim().toLowerCase()
    const holds = (text) => text?.toLowerCase().includes(query)
    const found = sessions.filter(({ title, route, frontend, id }) =>
      [title, route, frontend, id].some(holds),
    )
    fill(list, found.length ? paged('ol.card.rows', found, sessionRow) : empty(t('noMatch')))
  }
  update()
  return [h('div.toolbar', null, title, filter), list]
}

function currentView() {
  const session = address().get('session')
  if (session) return liveSession(server, session, { linkTo: sessionLink, place: openPlace })
  if (address().has('settings')) return [h('h1', null, t('settings')), sharedSettings(server)]
  return awaited(sessionList)
}

function navigation() {
  const current = address().has('settings') ? 'settings' : 'sessions'
  const link = (name) =>
    h('a', { href: `#${name}`, 'aria-current': name === current ? 'page' : null }, t(name))
  return ['sessions', 'settings'].map(link)
}

const redraw = startPage(currentView, navigation)
addEventListener('hashchange', () => {
  openPlace = {}
  redraw()
  scrollTo(0, 0)
})
