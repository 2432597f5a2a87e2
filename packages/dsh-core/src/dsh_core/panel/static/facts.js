// The line that says which session this is.
import { savingInWords } from './amounts.js'
import { h } from './dom.js'
import { dateAndTime, t } from './words.js'

const lastPart = (path) => path.split(/[/\\]/).findLast(Boolean) ?? path
const fact = (text, title, tone) => text && h('span.fact', { title, 'data-tone': tone }, text)

export const titleOf = (heading) => heading.title || t('untitled')

export const dateOf = ({ time, isDated }) =>
  isDated ? dateAndTime(time) : t('savedOn', { date: dateAndTime(time) })

/** `whole` gives paths in full, which a row has no room for. */
export function sessionFacts(heading, whole = false) {
  const { project, agent, route, name, source, parent, isReplay } = heading
  const path = (text) => fact(whole ? text : lastPart(text), text)
  return [
    path(project),
    agent !== 'replay' && fact(agent),
    fact(route),
    fact(name),
    parent && fact(t('subagent')),
    isReplay && fact(source ? t('replayOf', { file: lastPart(source) }) : t('replay'), source),
  ]
}

/** What the plugins did, leaving out what is zero. */
export function countsInWords({ figures, problem }) {
  if (problem) return fact(t('unreadable'), problem, 'bad')
  const counted = (key) => figures[key] > 0 && t(`counted.${key}`, { count: figures[key] })
  const counts = figures && ['steps', 'repairs', 'rescuedTurns', 'compactions'].map(counted)
  return (
    figures && [
      h('span', null, counts.filter(Boolean).join(' · ')),
      fact(counted('troubles'), null, 'bad'),
    ]
  )
}

/** The content of a link to one branch of a conversation. */
export const branchLine = (branch) => [
  h('span.what', null, branch.lastRequest || titleOf(branch)),
  branch.isRepeat && fact(t('isRepeat')),
  h('span.facts', null, countsInWords(branch), branch.figures && savingInWords(branch.figures)),
  h('span.by', null, dateOf(branch)),
]
