// Serves the panel and the slash command inside DSH. Python writes every answer that it can.

import { Outages } from './outages.mjs'
import { ignore } from './waiting.mjs'

const PREFIX = '/dsh-plugins'
const MAX_BODY_BYTES = 1 << 20
const LISTING_MS = 3000
const DOWN = {
  en: 'The plugins are not running, because Python is down. They come back by themselves once it ' +
    'starts; “dsh-plugins doctor” says why it does not.',
  zh: 'Python 已停止，插件未在运行。它能启动后插件会自动恢复；可用“dsh-plugins doctor”查看原因。',
}

/** Of the page that asked last. A command does not say. */
let language = 'en'

export function applyWeb(ctx, bridge, sessions) {
  ctx.inject(['commands'], (scope) => {
    scope.effect(() =>
      scope.commands.register({
        name: 'dsh-plugins',
        description: "Show or change this session's plugin settings",
        input: { hint: '[help | PLUGIN | KEY=VALUE | reset [KEY]]' },
        handler: ({ agent: { session }, rawInput }) =>
          bridge
            .call('command', {
              session: session.header.id,
              text: rawInput ?? '',
              route: nextRoute(ctx, session),
            })
            .catch((error) => ({ kind: 'error', text: unavailable(error) })),
      }),
    )
  })
  // Only the web profile has these.
  ctx.inject(['webServer', 'connection'], (scope) => serve(scope, bridge, sessions))
}

function serve(scope, bridge, sessions) {
  if (!scope.connection.requestRejection) {
    bridge.status.problem('this DSH has no sign-in to guard the panel; use `dsh-plugins panel`')
    return
  }
  let pluginPaths

  const register = (kind, path) =>
    scope.effect(() => scope.webServer.register({ kind, path, handler }))

  // The plugins' names are known only to Python, so a failure here is tried again later.
  function registerPluginPaths() {
    pluginPaths ??= bridge
      .call('panel', {})
      .then(
        ({ paths }) => paths.forEach((path) => register('exact', path)),
        () => {
          pluginPaths = undefined
        },
      )
      .catch((error) => bridge.status.problem(`a panel route was not added: ${error.message}`))
  }

  async function answer(request) {
    // `webServer` itself checks neither the sign-in nor the origin.
    const rejection = scope.connection.requestRejection(request)
    if (rejection)
      return failure(rejection, rejection === 401 ? 'sign in to DSH first' : 'foreign origin')
    const body = await readBody(request)
    if (body === undefined)
      return failure(413, `the body is over the limit of ${MAX_BODY_BYTES >> 20} MiB`)
    const { pathname, searchParams } = new URL(request.url, 'http://localhost')
    const path = pathname.startsWith(`${PREFIX}/`) ? pathname.slice(PREFIX.length) : pathname
    const query = Object.fromEntries(searchParams)
    if (Object.hasOwn(DOWN, query.language)) language = query.language
    if (path === '/api/outages') return json(200, new Outages(query.session).read())
    const session = scope.get('sessions').get(query.session ?? query.sessionId)
    const client = session && sessions.of(session)
    // Python stores them as it opens the session, and the answer should count them.
    if (client?.hasOutages && !client.inTurn) await client.open().catch(ignore)
    const result = await bridge.call('panel', {
      method: request.method,
      path,
      query,
      body,
      route: session && nextRoute(scope, session),
      routes: path === '/api/settings' ? await liveRoutes(scope.get('llm')) : undefined,
    })
    registerPluginPaths()
    return result
  }

  async function handler(request, response) {
    const { status, headers, body } = await answer(request).catch((error) =>
      failure(502, unavailable(error)),
    )
    response.writeHead(status, headers).end(body)
  }

  register('prefix', PREFIX)
  registerPluginPaths()
}

const unavailable = (error) => `${DOWN[language]}\n(${error.message})`

const json = (status, value) => ({
  status,
  headers: { 'Content-Type': 'application/json', 'Cache-Control': 'no-store' },
  body: JSON.stringify(value),
})

const failure = (status, error) => json(status, { error })

/** The model that the composer shows, chosen as DSH chooses it. Only `web` has a composer. */
function nextRoute(ctx, session) {
  const chosen = ctx.get('sessionProjections')?.stateOf?.(session, 'modelSelection')
  if (!chosen) return undefined
  return chosen.pending ?? chosen.lastUsed ?? ctx.get('agentDefaultModel')?.currentSelection()
}

async function readBody(request) {
  const pieces = []
  let size = 0
  for await (const piece of request) {
    if ((size += piece.length) <= MAX_BODY_BYTES) pieces.push(piece)
  }
  return size > MAX_BODY_BYTES ? undefined : Buffer.concat(pieces).toString()
}

/** Asked for each time, as the list is empty at start-up. A provider that fails costs only itself. */
async function liveRoutes(llm) {
  const late = new Promise((resolve) => setTimeout(resolve, LISTING_MS, []).unref())
  const lists = (llm?.listProviders() ?? []).map(({ id }) =>
    Promise.race([llm.listModels(id).catch(() => []), late]),
  )
  return (await Promise.all(lists)).flat().map(({ provider, id }) => ({ provider, model: id }))
}
