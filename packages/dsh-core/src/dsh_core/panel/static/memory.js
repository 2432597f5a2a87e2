// What was kept when text left the context: compactions, shortened messages and files.
import { folded, h, shown } from './dom.js'
import { messageLabel } from './message.js'
import { growingList, region } from './patch.js'
import { atRow, boxFor, narrowedChip, numberAt, placeLink } from './place.js'
import { fileContent, holdsWords, textsIn } from './timeline.js'
import { named, say, t, term } from './words.js'

const preformatted = (text) => () => h('pre.text', { tabindex: 0 }, text)

function compactionCard({ key, number, checks, summary, replaced, step }, { place, terms, open }) {
  const verdict = ({ data }) =>
    data.verdict && h('span.kind', { 'data-verdict': data.verdict }, named('verdict', data.verdict))
  const reasons = ({ data, plugin }) =>
    [data.reasons ?? []].flat().map((code) => h('li', null, term(terms[plugin], code, shown(code))))
  return h(
    'li.card.padded.compaction',
    null,
    h(
      'div.toolbar',
      null,
      h('h2', null, t('compactionNumber', { number })),
      checks.map(verdict),
      h('span.help.grow', null, t('replaced', { count: replaced, step })),
      placeLink('.link', place, atRow(key), t('inConversation')),
    ),
    checks.map((check) => [
      h('p', null, say(check.text)),
      h('ul.reasons', null, reasons(check)),
      check.data.card && folded('', t('card'), preformatted(shown(check.data.card)), open),
    ]),
    folded('', t('summary'), preformatted(summary)),
  )
}

export function compactionsView(place, source) {
  let page
  const list = growingList('ol', (compaction) => {
    const open = compaction.number === page.counts.compactions
    return compactionCard(compaction, { place, terms: page.terms, open })
  })
  async function update(summary) {
    page = summary
    const { compactions } = await source.get('compactions')
    list.show(compactions.toReversed(), t('noCompactions'))
  }
  return { element: list.element, update }
}

export function filesView(place, source) {
  const filter = boxFor('.grow', place, 'file', t('filterFiles'))
  const stepChip = region(
    (step) => step > 0 && narrowedChip(place, 'step', t('shortenedAt', { step })),
  )
  const toolbar = h('div.toolbar', { hidden: true }, filter.box, stepChip.element)

  function fileRow(file) {
    const heading = [h('code.what', null, file.name), h('span.by', null, file.plugin)]
    return h(
      'li',
      null,
      folded('.entry', heading, () => fileContent(source, file)),
    )
  }

  const shortenedRow = (message) =>
    h(
      'li',
      null,
      placeLink(
        '.entry.flat.kept',
        place,
        { ...atRow(message.key), q: null },
        h('span.step', null, t('stepNumber', { step: message.step })),
        messageLabel(message),
        message.role !== 'tool' && h('span.what.help', null, message.start),
        h('span.by', null, t('size', { size: message.size })),
      ),
    )

  const files = growingList('ol.card.rows', fileRow)
  const messages = growingList('ol.card.rows', shortenedRow)
  const titles = ['pluginFiles', 'shortened'].map((key) =>
    region((count) => count > 0 && h('h2.folder', null, t(key), h('span.count', null, count))),
  )

  async function update() {
    const kept = await source.get('kept')
    const step = numberAt(place, 'step')
    const isWanted = ({ name, plugin, tool, subject, start, shortenedAt }) =>
      (!step || shortenedAt?.includes(step)) &&
      holdsWords(textsIn([name, plugin, tool, subject, start]), filter.box.value)
    const found = [kept.files, kept.messages].map((all) => all.filter(isWanted).reverse())
    toolbar.hidden = !kept.files.length && !kept.messages.length
    stepChip.show(step)
    titles.forEach((title, at) => title.show(found[at].length))
    files.show(found[0])
    messages.show(found[1], !found[0].length && t(toolbar.hidden ? 'noFiles' : 'noMatch'))
  }

  const lists = [titles[0], files, titles[1], messages].map((part) => part.element)
  return { element: h('div', null, toolbar, lists), update, move: filter.follow }
}
