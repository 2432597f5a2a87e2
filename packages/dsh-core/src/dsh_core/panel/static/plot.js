// Context size per step, with and without the plugins.
import { compact } from './amounts.js'
import { h } from './dom.js'
import { FLOOR, MARGIN, axisLabel, plotFrame, tickSize, verticalScale } from './plot_frame.js'
import { locale, t } from './words.js'

function sizeShapes({ sent, plain, compacted, repaired }, width) {
  const last = sent.length - 1
  const span = width - MARGIN.left - MARGIN.right
  const x = (at) => MARGIN.left + (span * Math.min(Math.max(at, 0), last)) / last
  const { y, grid } = verticalScale([...sent, ...plain], width, compact)
  const spot = (sizes, at) => `${x(at).toFixed(1)} ${y(sizes[Math.min(at, last)]).toFixed(1)}`
  const line = (sizes) => `M${sizes.map((_, at) => spot(sizes, at)).join('L')}`
  const tick = Math.max(1, tickSize(sent.length, Math.max(2, width / 90)))
  const steps = Array.from({ length: sent.length / tick + 1 }, (_, at) => at * tick || 1)
  const shapes = [
    grid,
    [...new Set(steps)].map((step) => axisLabel(x(step - 1), step)),
    h('path.area', { d: `${line(sent)}V${FLOOR}H${x(0)}Z` }),
    h('path.compacted', {
      d: compacted.map((step) => `M${x(step - 0.5)} ${MARGIN.top}V${FLOOR}`).join(''),
    }),
    h('path.plain', { d: line(plain) }),
    h('path.sent', { d: line(sent) }),
    h('path.repaired', { d: repaired.map((step) => `M${spot(sent, step - 1)}h0`).join('') }),
  ]
  return { shapes, x, pointAt: (offset) => Math.round(((offset - MARGIN.left) / span) * last) }
}

const seriesKey = (name, words, size) =>
  h(
    'span.key',
    { 'data-series': name },
    t(words),
    size !== undefined && h('b', null, size.toLocaleString(locale())),
  )

/** `openStep(step)` is called for the step that the reader picks. */
export const sizePlot = (sizes, openStep) =>
  h(
    'section.card.padded',
    null,
    h(
      'div.toolbar',
      null,
      h('h2.grow', null, t('contextSize'), h('span.unit', null, t('characters'))),
      h(
        'div.legend',
        null,
        seriesKey('sent', 'withPlugins'),
        seriesKey('plain', 'withoutPlugins'),
        sizes.repaired.length > 0 && seriesKey('repaired', 'kind.repair'),
        sizes.compacted.length > 0 && seriesKey('compacted', 'kind.compaction'),
      ),
    ),
    plotFrame({
      label: t('contextSize'),
      count: sizes.sent.length,
      draw: (width) => sizeShapes(sizes, width),
      describe: (at) => [
        h('strong', null, t('stepNumber', { step: at + 1 })),
        seriesKey('sent', 'withPlugins', sizes.sent[at]),
        seriesKey('plain', 'withoutPlugins', sizes.plain[at]),
      ],
      onPick: (at) => openStep(at + 1),
    }),
  )
