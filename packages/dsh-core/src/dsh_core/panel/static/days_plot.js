// The saving of each day, with a loss below the line.
import { compact, dollars, savingInWords } from './amounts.js'
import { h } from './dom.js'
import { MARGIN, axisLabel, plotFrame, verticalScale } from './plot_frame.js'
import { locale, t } from './words.js'

const DAY_MS = 86_400_000
const LABEL_WIDTH = 110

const dayInWords = (time, options) =>
  new Date(time).toLocaleDateString(locale(), { timeZone: 'UTC', ...options })

function dayShapes({ days, first, last }, inTokens, width) {
  const start = Date.parse(first)
  const end = Math.max(Date.parse(last), Date.parse(days.at(-1).name))
  const count = (end - start) / DAY_MS + 1
  const slot = (width - MARGIN.left - MARGIN.right) / count
  const middle = (time) => MARGIN.left + slot * ((time - start) / DAY_MS + 0.5)
  const xs = days.map(({ name }) => middle(Date.parse(name)))
  const savings = days.map(({ figures }) =>
    inTokens ? figures.savedTokens : (figures.savedDollars ?? 0),
  )
  const money = (amount) => dollars(amount).replace(/\.00$/, '')
  const { y, grid } = verticalScale(savings, width, inTokens ? compact : money)
  const thickness = Math.min(Math.max(slot * 0.7, 2), 36)
  const bars = savings.map((saving, at) =>
    h(saving < 0 ? 'rect.loss' : 'rect.gain', {
      x: xs[at] - thickness / 2,
      y: y(Math.max(saving, 0)),
      width: thickness,
      height: Math.max(Math.abs(y(saving) - y(0)), 1),
    }),
  )
  const every = Math.ceil(LABEL_WIDTH / slot)
  const style = count > 300 ? { dateStyle: 'medium' } : { month: 'short', day: 'numeric' }
  const labels = Array.from({ length: Math.ceil(count / every) }, (_, at) => at * every * DAY_MS)
    .filter((offset) => middle(start + offset) < width - LABEL_WIDTH / 4)
    .map((offset) => axisLabel(middle(start + offset), dayInWords(start + offset, style)))
  const nearest = (offset) =>
    xs.reduce((best, x, at) => (Math.abs(x - offset) < Math.abs(xs[best] - offset) ? at : best), 0)
  return { shapes: [grid, labels, bars], x: (at) => xs[at], pointAt: nearest }
}

/** `openDay(day)` is called for the day that the reader picks. */
export const daysPlot = (period, inTokens, openDay) =>
  plotFrame({
    label: t('savingByDay'),
    count: period.days.length,
    draw: (width) => dayShapes(period, inTokens, width),
    describe(at) {
      const { name, figures, conversations } = period.days[at]
      return [
        h('strong', null, dayInWords(name, { dateStyle: 'medium' })),
        h('div', null, savingInWords(figures, inTokens)),
        h('div.help', null, t('sessionCount', { count: conversations })),
      ]
    },
    onPick: (at) => openDay(period.days[at].name),
  })
