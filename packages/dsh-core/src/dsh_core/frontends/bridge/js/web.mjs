// Serves the panel and the slash command inside DSH. Python writes every answer.

const PREFIX = '/dsh-plugins'
const MAX_BODY_BYTES = 1 << 20
const LISTING_MS = 3000

export function applyWeb(ctx, bridge) {
  ctx.inject(['commands'], (scope) => {
    scope.effect(() =>
      scope.commands.register({
        name: 'dsh-plugins',
        description: "Show or change this session's plugin settings",
        input: { hint: '[PLUGIN | KEY=VALUE | reset [KEY]]' },
        handler: ({ agent, rawInput }) =>
          bridge
            .call('command', { session: agent.session.header.id, text: rawInput ?? '' })
            .catch((error) => ({ kind: 'error', text: unavailable(error) })),
      }),
    )
  })
  // Only the web profile has these.
  ctx.inject(['webServer', 'connection'], (scope) => serve(scope, bridge))
}

function serve(scope, bridge) {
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
    const routes = path === '/api/settings' ? await liveRoutes(scope.get('llm')) : undefined
    const query = Object.fromEntries(searchParams)
    const result = await bridge.call('panel', { method: request.method, path, query, body, routes })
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

const unavailable = (error) => `The plugins' Python side is down: ${error.message}`

const failure = (status, error) => ({
  status,
  headers: { 'Content-Type': 'application/json' },
  body: JSON.stringify({ error }),
})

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
