// A session's page, read from the server.
import { awaited, button, empty, fill, h } from './dom.js'
import { sessionPage } from './session.js'
import { sessionSettings } from './settings.js'
import { t } from './words.js'

const POLL_MS = 3000

/** `linkTo(id)` gives the address of another session's page, where there is one. */
export function liveSession(call, session, { linkTo, onSaved, place = {} }) {
  const element = h('div')
  const refresh = button('.primary', t('refresh'), show, { hidden: true })
  const settings = () => sessionSettings(call, session, { onSaved })
  let revision

  async function download() {
    const { html } = await call('GET', 'export', { session })
    const href = URL.createObjectURL(new Blob([html], { type: 'text/html' }))
    h('a', { href, download: `${session}.html` }).click()
    setTimeout(() => URL.revokeObjectURL(href), 60_000)
  }

  async function load() {
    const page = await call('GET', 'session', { session }).catch((error) => {
      if (error.status !== 404) throw error
    })
    revision = page?.revision ?? 0
    refresh.hidden = true
    if (!page) return [empty(t('notStored')), settings()]
    const { parent } = page.heading
    const failure = h('div')
    const save = () => fill(failure, awaited(download))
    const source = {
      read: async (files, preview = false) =>
        (await call('GET', 'files', { session, preview, indexes: files.map((file) => file.index) }))
          .files,
      findings: async () => (await call('GET', 'findings', { session })).findings,
      run: (name, values) => call('POST', 'tool', { session }, { name, arguments: values }),
      actions: [
        refresh,
        parent && linkTo && h('a.button', { href: linkTo(parent) }, t('parentSession')),
        button('', t('download'), save),
      ],
      settings,
    }
    return [failure, sessionPage(page, source, place)]
  }

  function show() {
    fill(element, awaited(load))
  }

  // Redrawing by itself would close what the reader has opened.
  const timer = setInterval(async () => {
    if (!element.isConnected) return clearInterval(timer)
    if (document.hidden || revision === undefined || !refresh.hidden) return
    const now = await call('GET', 'revision', { session }).catch(() => ({ revision }))
    if (now.revision === revision) return
    if (revision) refresh.hidden = false
    else show()
  }, POLL_MS)
  show()
  return element
}
