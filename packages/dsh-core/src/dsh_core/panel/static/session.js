// A session's page. `source` gives `read(files, preview)` and `findings()`, and where there is a
// server, `run`, `actions` and `settings`.
import { awaited, empty, h, tabs } from './dom.js'
import { compactionsView, filesView } from './memory.js'
import { plot } from './plot.js'
import { timelineView } from './timeline.js'
import { searchInPage, searchToolsOf, searchView, searchWithTools, toolsView } from './tools.js'
import { locale, say, t } from './words.js'

export const sessionFacts = ({ route, frontend, parent }) =>
  [route, frontend, parent && t('subagent')]
    .filter(Boolean)
    .map((fact) => h('span.fact', null, fact))

function figures({ sent, timeline, compactions, bill }) {
  const count = (...kinds) =>
    timeline.filter(({ activity }) => kinds.includes(activity.kind)).length
  const figure = (label, value, attributes) =>
    h(
      'div.card.figure',
      attributes,
      h('dt', null, t(label)),
      h('dd', null, value.toLocaleString(locale())),
    )
  const change = bill.share - 1
  const percent = change.toLocaleString(locale(), { style: 'percent', signDisplay: 'exceptZero' })
  const troubles = count('warning', 'fault')
  return h(
    'dl.figures',
    null,
    figure('steps', sent.length),
    figure('cost', percent.replace('-', '−'), {
      title: t('costHelp'),
      'data-tone': change <= -0.005 ? 'good' : change >= 0.005 ? 'bad' : null,
    }),
    figure('repairs', count('repair')),
    figure('compactions', compactions.length),
    figure('troubles', troubles, { 'data-tone': troubles ? 'bad' : null }),
  )
}

const billView = ({ verdict, caveats }) =>
  h('p.bill', null, say(verdict), ' ', h('span.caveats', null, say(caveats)))

const findingRow = ({ plugin, title, text }) =>
  h(
    'li.finding',
    null,
    h('div.toolbar', null, h('h2.grow', null, title), h('span.by', null, plugin)),
    h('p', null, text),
  )

const findingsView = (findings) =>
  findings.length ? h('ul.card', null, findings.map(findingRow)) : empty(t('noFindings'))

/** `place.tab` remembers the open tab when the page is drawn again. */
export function sessionPage(data, source, place) {
  const page = {
    ...data,
    compactions: data.compactions.map((compaction, at) => ({ ...compaction, number: at + 1 })),
    files: data.files.map((file, index) => ({ ...file, index })),
  }
  const { heading, timeline, compactions, files, tools = [] } = page
  const searchTools = searchToolsOf(tools)
  const find = searchTools.length
    ? searchWithTools(searchTools, source.run)
    : searchInPage(page, source.read)
  const tab = (key, draw, count) => ({ key, label: t(key), draw, count })
  const entries = [
    tab('timeline', () => timelineView(timeline), timeline.length),
    tab('compactions', () => compactionsView(compactions), compactions.length),
    tab('files', () => filesView(files, source.read), files.length),
    tab('findings', () => awaited(async () => findingsView(await source.findings()))),
    tab('search', () => searchView(find)),
    tools.length > 0 && tab('tools', () => toolsView(tools, source.run)),
    source.settings && tab('settings', source.settings),
  ]
  return [
    h(
      'header.session-head',
      null,
      h(
        'div.grow',
        null,
        h('h1', null, heading.title || t('untitled')),
        h('p.facts', null, sessionFacts(heading), h('code', null, heading.id)),
      ),
      h('div.actions', null, source.actions),
    ),
    figures(page),
    page.sent.length > 0 && billView(page.bill),
    page.sent.length > 1 && plot(page),
    tabs(entries.filter(Boolean), place.tab, (key) => (place.tab = key)),
  ]
}
