// A session's page. `source.get(name, query)` gives its parts. Where there is a server, the source
// also has `run`, `actions` and `settings`.
import { figureTiles } from './amounts.js'
import { conversationView } from './conversation.js'
import { empty, folded, h } from './dom.js'
import { branchLine, dateOf, sessionFacts, titleOf } from './facts.js'
import { compactionsView, filesView } from './memory.js'
import { region } from './patch.js'
import { atRow, placeLink } from './place.js'
import { sizePlot } from './plot.js'
import { searchView } from './search.js'
import { tabsFor } from './tabs.js'
import { timelineView } from './timeline.js'
import { toolsView } from './tools.js'
import { say, t } from './words.js'

const findingRow = ({ plugin, title, text }) =>
  h(
    'li.finding',
    null,
    h('div.toolbar', null, h('h2.grow', null, title), h('span.by', null, plugin)),
    h('p', null, text),
  )

function findingsView(source) {
  const { element, show } = region(({ findings, hasOwnSettings }) => [
    !hasOwnSettings && h('p.note', null, t('todaysSettings')),
    findings.length ? h('ul.card', null, findings.map(findingRow)) : empty(t('noFindings')),
  ])
  const update = async ({ hasOwnSettings }) =>
    show({ ...(await source.get('findings')), hasOwnSettings })
  return { element, update }
}

function ownSettingsView(source) {
  const { element, show } = region(source.settings)
  return { element, update: ({ heading }) => show(heading.id) }
}

function branchChoice(place, branches, shownId) {
  const link = (branch) => {
    const changes = { branch: branch.id, at: null, from: null }
    const element = placeLink('.branch', place, changes, branchLine(branch))
    element.setAttribute('aria-current', branch.id === shownId)
    return element
  }
  const words = t(branches[0].id === shownId ? 'newestBranch' : 'olderBranch', {
    count: branches.length,
  })
  return folded('.card.branches', words, () => branches.map(link))
}

const billInWords = ({ verdict, caveats, isReplay }) =>
  h(
    'p.bill',
    null,
    say(verdict),
    ' ',
    h('span.caveats', null, isReplay && `${t('replayNote')} `, say(caveats)),
  )

/** `show(summary)` updates it in place. */
export function sessionView(place, source) {
  const title = h('h1', { tabindex: -1 })
  const facts = region((heading) =>
    h(
      'p.facts',
      null,
      sessionFacts(heading, true),
      h('span', null, dateOf(heading)),
      h('code', null, heading.id),
    ),
  )
  const actions = region((about) => h('div.actions', null, source.actions?.(about)))
  const branches = region(({ all, id }) => all.length > 0 && branchChoice(place, all, id))
  const account = region((about) => [
    figureTiles(about.figures),
    about.figures.steps > 0 && billInWords(about),
  ])
  const plot = region(
    (sizes) => sizes.sent.length > 1 && sizePlot(sizes, (step) => place.go(atRow(`s${step}`))),
  )
  const tabs = tabsFor(place, {
    conversation: () => conversationView(place, source),
    timeline: () => timelineView(place, source),
    compactions: () => compactionsView(place, source),
    files: () => filesView(place, source),
    findings: () => findingsView(source),
    search: () => searchView(place, source),
    ...(source.run && { tools: () => toolsView(source) }),
    ...(source.settings && { settings: () => ownSettingsView(source) }),
  })

  async function show(summary) {
    const { heading, figures, verdict, caveats, isParentStored } = summary
    if (title.textContent !== titleOf(heading)) title.textContent = titleOf(heading)
    facts.show(heading)
    actions.show({ heading: { parent: heading.parent }, isParentStored })
    branches.show({ all: summary.branches ?? [], id: heading.id })
    account.show({ figures, verdict, caveats, isReplay: heading.isReplay })
    plot.show(summary.plot)
    await tabs.update(summary)
  }

  const head = h('div.grow', null, title, facts.element)
  const element = h(
    'div',
    null,
    h('header.session-head', null, head, actions.element),
    [branches, account, plot].map((part) => part.element),
    tabs.elements,
  )
  return { element, show, move: tabs.move }
}
