// The entry for a session's page saved as one file. It answers for the server, from what it holds.
import { pageData, startPage } from './frame.js'
import { placeInAddress } from './place.js'
import { sessionView } from './session.js'
import { holdsWords, textsIn } from './timeline.js'
import { watched } from './watch.js'
import { currentLanguage, t } from './words.js'

const BEFORE_A_HIT = 60
const EXCERPT_CHARS = 240
const held = pageData.page

const textOfRow = (row) =>
  textsIn(row.kind ? [row.text, { ...row.data, after: null }] : row.blocks)

function hitIn(row, query) {
  const text = textOfRow(row)
  const first = text.toLowerCase().indexOf(query.trim().toLowerCase().split(/\s+/)[0])
  const start = Math.max(first - BEFORE_A_HIT, 0)
  return { ...row, excerpt: (start ? '…' : '') + text.slice(start, start + EXCERPT_CHARS) }
}

const HELD_ANSWERS = {
  conversation: ({ start, count }) => ({
    total: held.rows.length,
    rows: held.rows.slice(start, start + count),
  }),
  row({ key }) {
    const position = held.positions[key]
    if (position === undefined) throw Object.assign(new Error(key), { status: 404 })
    return { position, row: held.rows[position] }
  },
  search({ q, start, count }) {
    const found = held.rows.filter((row) => holdsWords(textOfRow(row), q))
    return {
      found: found.length,
      hits: found.slice(start, start + count).map((row) => hitIn(row, q)),
      unsearched: held.rows.filter((row) => row.isCut).length,
    }
  },
  file: ({ key }) => held.contents[key] ?? { error: t('notEmbedded') },
  timeline: () => ({ entries: held.timeline }),
  compactions: () => ({ compactions: held.compactions }),
  kept: () => held.kept,
  findings: () => ({ findings: held.findings[currentLanguage()] }),
}

const filePlace = placeInAddress(String)

startPage(() => {
  const page = sessionView(filePlace, { get: async (name, query) => HELD_ANSWERS[name](query) })
  return watched({ ...page, update: () => page.show(held.summary) }, filePlace, async () => 0)
})
