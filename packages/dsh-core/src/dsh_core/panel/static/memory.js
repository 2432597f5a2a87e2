// What was kept when text left the context: compactions and files.
import { awaited, empty, folded, h, paged, problem, shown } from './dom.js'
import { named, t } from './words.js'

const preformatted = (text) => () => h('pre.text', { tabindex: 0 }, text)

export function compactionCard({ number, checks, summary, replaced, step }, open) {
  const verdict = ({ data }) =>
    data.verdict && h('span.kind', { 'data-verdict': data.verdict }, named('verdict', data.verdict))
  const reasons = ({ data }) =>
    [data.reasons ?? []].flat().map((reason) => h('li', null, shown(reason)))
  return h(
    'li.card.padded.compaction',
    null,
    h(
      'div.toolbar',
      null,
      h('h2', null, t('compactionNumber', { number })),
      checks.map(verdict),
      h('span.help', null, t('replaced', { count: replaced, step })),
    ),
    checks.map((check) => [
      h('p', null, check.text),
      h('ul.reasons', null, reasons(check)),
      check.data.card && folded('', t('card'), preformatted(shown(check.data.card)), open),
    ]),
    folded('', t('summary'), preformatted(summary)),
  )
}

export function compactionsView(compactions) {
  if (!compactions.length) return empty(t('noCompactions'))
  return paged('ol', compactions.toReversed(), (compaction, at) =>
    compactionCard(compaction, at === 0),
  )
}

/** `{text}` or `{error}`, from a file or a tool. */
export const outcome = ({ text, error }) =>
  error === undefined ? preformatted(text)() : problem(error)

/** Returns a function that draws a file. Names are digests, so a row also shows how the text begins. */
export function fileEntries(read) {
  let waiting = []
  async function showBeginnings() {
    const rows = waiting
    waiting = []
    const previews = await read(
      rows.map((row) => row.file),
      true,
    ).catch(() => [])
    previews.forEach(({ text, size, error }, at) => {
      rows[at].start.textContent = error ?? text.slice(0, 300)
      rows[at].length.textContent = error ? '' : t('size', { size })
    })
  }
  return (file) => {
    const [start, length] = [h('span.what'), h('span.by')]
    if (waiting.push({ file, start, length }) === 1) queueMicrotask(showBeginnings)
    const content = () => awaited(async () => outcome((await read([file]))[0]))
    return h(
      'li',
      null,
      folded('.entry', [h('code.file-name', null, file.name), start, length], content),
    )
  }
}

export function filesView(files, read) {
  if (!files.length) return empty(t('noFiles'))
  // A few handoffs would be lost below hundreds of archives.
  const group = ({ plugin, folder }) => (plugin ? `${plugin} · ${folder}/` : t('shortened'))
  const folders = [...Map.groupBy(files, group)].sort((a, b) => a[1].length - b[1].length)
  return folders.map(([folder, inside]) => [
    h('h2.folder', null, folder, h('span.count', null, inside.length)),
    paged('ol.card.rows', inside.toReversed(), fileEntries(read)),
  ])
}
