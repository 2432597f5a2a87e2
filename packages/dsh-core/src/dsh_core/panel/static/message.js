// One message of the conversation, as it was or as the model was sent it.
import { awaited, button, fill, folded, h, marked } from './dom.js'
import { chipsFor } from './place.js'
import { dateAndTime, named, t } from './words.js'

const FOLDED_ROLES = ['tool', 'system', 'developer']

/** Who or what a message is from. */
export const messageLabel = ({ role, plugin, tool, subject }) => [
  h('span.kind', { 'data-role': role }, named('role', role)),
  plugin && h('span.by', null, plugin),
  role === 'tool' && [h('code', null, tool), h('span.what.help', null, subject)],
]

function messageBlock({ type, text, name, subject }, { role, isTarget, query }) {
  const boxed = () => h('pre.text', { tabindex: 0 }, marked(text, query))
  if (type === 'tool-call') {
    const label = [h('code', null, name), h('span.what.help', null, subject)]
    return folded('.part', label, boxed, isTarget)
  }
  if (type === 'reasoning') {
    const label = [h('span.help', null, t('block.reasoning')), h('span.what.help', null, text.slice(0, 200))]
    return text && folded('.part', label, boxed, isTarget)
  }
  if (type !== 'text') return h('p.help', null, `[${named('block', type)}]`)
  return FOLDED_ROLES.includes(role) ? boxed() : text.trim() && h('p.prose', null, marked(text, query))
}

/** `state` outlives the element: whether it `isWhole`, and which `side` is shown. */
function messageBody(first, state, loadWhole) {
  const body = h('div.message-body')
  let row = first

  const sentText = () =>
    row.sent === null
      ? h('p.help', null, t('sentUnknown'))
      : h('pre.text', { tabindex: 0 }, row.sent || t('sentNothing'))

  function choose(side) {
    state.side = side
    draw()
    body.querySelector('[aria-pressed="true"]').focus()
  }

  function showAll() {
    state.isWhole = true
    const load = async () => {
      row = await loadWhole()
      draw()
    }
    body.querySelector('.show-all').replaceWith(awaited(load))
  }

  function draw() {
    const sides = ['original', 'sent'].map((side) => [side, t(`side.${side}`)])
    const wereOpen = [...body.querySelectorAll('details')].map((fold) => fold.open)
    const cutNote = () =>
      state.isWhole && row !== first
        ? h('p.help', null, t('notEmbedded'))
        : button('.link.show-all', t('showAll', { size: row.size }), showAll)
    fill(
      body,
      row.isShortened && chipsFor(sides, state.side ?? 'original', choose),
      state.side === 'sent' ? sentText() : row.blocks.map((block) => messageBlock(block, first)),
      row.isCut && cutNote(),
    )
    body.querySelectorAll('details').forEach((fold, at) => (fold.open ||= Boolean(wereOpen[at])))
  }

  draw()
  if (state.isWhole && row.isCut) showAll()
  return body
}

export function messageRow(row, state, loadWhole) {
  const { role, step, time, fate, size, isShortened, isError, isTarget } = row
  const isFolded = FOLDED_ROLES.includes(role)
  const flag = (words, tone) => h('span.fact', { 'data-tone': tone }, words)
  const heading = [
    h('span.step', { title: time && dateAndTime(time) }, t('stepNumber', { step })),
    messageLabel(row),
    role !== 'tool' && h('span.grow'),
    isError && flag(t('toolError'), 'bad'),
    isShortened && flag(t('isShortened')),
    fate && flag(t(`fate.${fate}`)),
    isFolded && h('span.by', null, t('size', { size })),
    role === 'user' && time && h('span.by', null, dateAndTime(time)),
  ]
  const body = () => messageBody(row, state, loadWhole)
  const content = isFolded
    ? folded('.entry', heading, body, isTarget)
    : [h('div.entry.flat', null, heading), body()]
  return h('li.message', { 'data-role': role }, content)
}
