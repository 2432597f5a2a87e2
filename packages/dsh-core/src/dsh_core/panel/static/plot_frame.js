// What the plots share: the scale, and a cursor that follows the pointer or the arrow keys.
import { fill, h } from './dom.js'
import { t } from './words.js'

export const HEIGHT = 220
export const MARGIN = { left: 52, right: 10, top: 10, bottom: 24 }
export const FLOOR = HEIGHT - MARGIN.bottom

/** A round distance that cuts `range` into at most `parts`. */
export function tickSize(range, parts) {
  const power = 10 ** Math.floor(Math.log10(range / parts))
  return [1, 2, 5, 10].map((factor) => factor * power).find((size) => size * parts >= range)
}

/** `y(value)`, and the lines and labels of an axis that holds zero and all `values`. */
export function verticalScale(values, width, format) {
  const low = values.reduce((a, b) => Math.min(a, b), 0)
  const high = values.reduce((a, b) => Math.max(a, b), 0) || (low ? 0 : 1)
  const tick = tickSize(high - low, 4)
  const [first, last] = [Math.floor(low / tick), Math.ceil(high / tick)]
  const y = (value) => FLOOR - ((FLOOR - MARGIN.top) * (value / tick - first)) / (last - first)
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => (first + at) * tick)
  const grid = ticks.map((value) => [
    h('line.grid', { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(value), y2: y(value) }),
    h('text', { x: MARGIN.left - 8, y: y(value) + 4, 'text-anchor': 'end' }, format(value)),
  ])
  return { y, grid }
}

export const axisLabel = (x, text) => h('text', { x, y: HEIGHT - 5, 'text-anchor': 'middle' }, text)

/** `draw(width)` gives `{shapes, x(at), pointAt(offset)}` for the `count` points. */
export function plotFrame({ label, count, draw, describe, onPick }) {
  const cursor = h('line.cursor', { y1: MARGIN.top, y2: FLOOR })
  const tip = h('div.tip', { hidden: true, role: 'status' })
  const svg = h('svg', { height: HEIGHT, 'aria-hidden': true })
  let drawn
  let at = count - 1

  function point(wanted) {
    if (!drawn) return
    at = Math.min(Math.max(wanted, 0), count - 1)
    const x = drawn.x(at)
    cursor.setAttribute('x1', x)
    cursor.setAttribute('x2', x)
    svg.append(cursor)
    fill(tip, describe(at)).hidden = false
    const left = x > area.clientWidth / 2 ? x - tip.offsetWidth - 10 : x + 10
    tip.style.left = `${Math.max(0, left)}px`
  }

  function leave() {
    cursor.remove()
    tip.hidden = true
  }

  const follow = (event) => point(drawn?.pointAt(event.clientX - area.getBoundingClientRect().left))
  const area = h(
    'div.plot',
    {
      tabindex: 0,
      role: 'group',
      'aria-label': `${label}. ${t('plotHelp')}`,
      onpointermove: follow,
      onpointerdown: follow,
      onpointerleave: leave,
      onfocus: () => point(at),
      onblur: leave,
      onclick: () => onPick(at),
      onkeydown(event) {
        if (event.key === 'Enter') return onPick(at)
        const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: Infinity }[event.key]
        if (next === undefined) return
        event.preventDefault()
        point(next)
      },
    },
    svg,
    tip,
  )
  new ResizeObserver(() => {
    if (area.clientWidth) fill(svg, (drawn = draw(area.clientWidth)).shapes)
  }).observe(area)
  return area
}
