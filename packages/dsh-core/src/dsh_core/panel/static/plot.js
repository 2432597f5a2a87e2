// Context size per step, with and without the plugins.
import { fill, h } from './dom.js'
import { locale, t } from './words.js'

const HEIGHT = 220
const MARGIN = { left: 46, right: 10, top: 10, bottom: 24 }

/** A round distance that cuts `range` into at most `parts`. */
function tickSize(range, parts) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, range / parts)))
  return [1, 2, 5, 10].map((factor) => factor * power).find((size) => size * parts >= range)
}

const multiples = (size, last) =>
  Array.from({ length: Math.floor(last / size) + 1 }, (_, at) => at * size)
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 1)

function drawing({ sent, plain, compactions, timeline }, width) {
  const last = sent.length - 1
  const peak = Math.max(largest(sent), largest(plain))
  const yTick = tickSize(peak, 4)
  const top = Math.ceil(peak / yTick) * yTick
  const span = width - MARGIN.left - MARGIN.right
  const floor = HEIGHT - MARGIN.bottom
  const x = (at) =>
    Math.round((MARGIN.left + (span * Math.min(Math.max(at, 0), last)) / last) * 10) / 10
  const y = (size) => Math.round((floor - ((floor - MARGIN.top) * size) / top) * 10) / 10
  const line = (sizes) => `M${sizes.map((size, at) => `${x(at)} ${y(size)}`).join('L')}`
  const short = new Intl.NumberFormat(locale(), { notation: 'compact' })
  const repairs = timeline.filter(({ activity }) => activity.kind === 'repair')
  const repaired = new Set(repairs.map(({ step }) => step - 1))
  const steps = multiples(tickSize(sent.length, Math.max(2, width / 90)), sent.length).map(
    (step) => step || 1,
  )
  const svg = h(
    'svg',
    { viewBox: `0 0 ${width} ${HEIGHT}`, height: HEIGHT, 'aria-hidden': true },
    multiples(yTick, top).map((size) => [
      h('line.grid', { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(size), y2: y(size) }),
      h('text', { x: MARGIN.left - 8, y: y(size) + 4, 'text-anchor': 'end' }, short.format(size)),
    ]),
    [...new Set(steps)].map((step) =>
      h('text', { x: x(step - 1), y: HEIGHT - 5, 'text-anchor': 'middle' }, step),
    ),
    h('path.area', { d: `${line(sent)}V${floor}H${x(0)}Z` }),
    h('path.compacted', {
      d: compactions.map(({ step }) => `M${x(step - 0.5)} ${MARGIN.top}V${floor}`).join(''),
    }),
    h('path.plain', { d: line(plain) }),
    h('path.sent', { d: line(sent) }),
    h('path.repaired', { d: [...repaired].map((at) => `M${x(at)} ${y(sent[at])}h0`).join('') }),
  )
  return { svg, x, floor, stepAt: (offset) => Math.round(((offset - MARGIN.left) / span) * last) }
}

export function plot(page) {
  const { sent, plain } = page
  const cursor = h('line.cursor', { y1: MARGIN.top })
  const tip = h('div.tip', { hidden: true, role: 'status' })
  const canvas = h('div')
  let drawn
  let at = sent.length - 1

  const key = (name, words, size) =>
    h(
      'span.key',
      { 'data-series': name },
      words,
      size !== undefined && h('b', null, size.toLocaleString(locale())),
    )

  function point(step) {
    at = Math.min(Math.max(step, 0), sent.length - 1)
    const x = drawn.x(at)
    for (const [name, value] of Object.entries({ x1: x, x2: x, y2: drawn.floor }))
      cursor.setAttribute(name, value)
    drawn.svg.append(cursor)
    fill(
      tip,
      h('strong', null, t('stepNumber', { step: at + 1 })),
      key('sent', t('withPlugins'), sent[at]),
      key('plain', t('withoutPlugins'), plain[at]),
    ).hidden = false
    const left = x > canvas.clientWidth / 2 ? x - tip.offsetWidth - 10 : x + 10
    tip.style.left = `${Math.max(0, left)}px`
  }

  function leave() {
    cursor.remove()
    tip.hidden = true
  }

  const area = h(
    'div.plot',
    {
      tabindex: 0,
      role: 'group',
      'aria-label': `${t('contextSize')}. ${t('plotHelp')}`,
      onpointermove: (event) =>
        point(drawn.stepAt(event.clientX - canvas.getBoundingClientRect().left)),
      onpointerleave: leave,
      onfocus: () => point(at),
      onblur: leave,
      onkeydown(event) {
        const step = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: Infinity }[event.key]
        if (step === undefined) return
        event.preventDefault()
        point(step)
      },
    },
    canvas,
    tip,
  )
  new ResizeObserver(() => {
    if (canvas.clientWidth) fill(canvas, (drawn = drawing(page, canvas.clientWidth)).svg)
  }).observe(area)

  return h(
    'section.card.padded',
    null,
    h(
      'div.toolbar',
      null,
      h('h2.grow', null, t('contextSize'), h('span.unit', null, t('characters'))),
      h(
        'div.legend',
        null,
        key('sent', t('withPlugins')),
        key('plain', t('withoutPlugins')),
        page.timeline.some(({ activity }) => activity.kind === 'repair') &&
          key('repaired', t('kind.repair')),
        page.compactions.length > 0 && key('compacted', t('kind.compaction')),
      ),
    ),
    area,
  )
}
