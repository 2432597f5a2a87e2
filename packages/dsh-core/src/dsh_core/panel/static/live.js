// A session's page, read from the server.
import { awaited, button, empty, fill, h } from './dom.js'
import { titleOf } from './facts.js'
import { region } from './patch.js'
import { placeInMemory } from './place.js'
import { sessionView } from './session.js'
import { sessionSettings } from './settings.js'
import { revisionAt, watched } from './watch.js'
import { t } from './words.js'

/** `linkTo(id)` gives the address of another session's page. Without it, we are inside DSH. */
export function liveSession(call, session, { linkTo, place = placeInMemory() } = {}) {
  const saving = h('div')
  let shown = session

  const get = (name, query) => call('GET', name, { ...query, session: shown })
  const settings = (id) => sessionSettings(call, id)

  async function download() {
    const { html } = await get('export')
    const href = URL.createObjectURL(new Blob([html], { type: 'text/html' }))
    h('a', { href, download: `${shown}.html` }).click()
    setTimeout(() => URL.revokeObjectURL(href), 60_000)
  }

  function actions({ heading: { parent }, isParentStored }) {
    const parentLink = () =>
      isParentStored
        ? h('a.button', { href: linkTo(parent) }, t('parentSession'))
        : h('span.help', null, t('parentNotStored'))
    return [
      parent && linkTo && parentLink(),
      button('', t('download'), () => fill(saving, awaited(download))),
    ]
  }

  const page = sessionView(place, {
    get,
    run: (name, values) => call('POST', 'tool', { session: shown }, { name, arguments: values }),
    actions,
    settings,
  })
  const missing = region(
    (isMissing) =>
      isMissing && (linkTo ? empty(t('noSuchSession')) : [empty(t('notStored')), settings(session)]),
  )

  async function update() {
    const branch = place.get('branch')
    const query = { session: branch ?? session, follow: linkTo && !branch ? 'yes' : '' }
    const summary = await call('GET', 'session', query).catch((error) => {
      if (error.status !== 404) throw error
    })
    if (!element.isConnected) return
    missing.show(!summary)
    page.element.hidden = !summary
    place.name(summary ? titleOf(summary.heading) : session)
    if (!summary) return
    shown = summary.heading.id
    await page.show(summary)
  }

  page.element.hidden = true
  const element = h('div', null, saving, missing.element, page.element)
  return watched({ element, update, move: page.move }, place, revisionAt(call))
}
