// Savings and losses in words and tiles. A loss is shown as plainly as a saving.
import { h } from './dom.js'
import { locale, t } from './words.js'

export const compact = (number) =>
  number.toLocaleString(locale(), { notation: 'compact', maximumSignificantDigits: 3 })

/** A small amount keeps two digits, so that it never reads as nothing. */
export function dollars(amount) {
  const digits = amount && Math.abs(amount) < 0.1 ? { maximumSignificantDigits: 2 } : {}
  const style = { style: 'currency', currency: 'USD', currencyDisplay: 'narrowSymbol' }
  return amount.toLocaleString(locale(), { ...style, ...digits })
}

const toneOf = (saving) => (saving > 0 ? 'good' : saving < 0 ? 'bad' : null)

/** In money, or in tokens where no price is known. */
export function savingInWords({ savedDollars, savedTokens, steps }, inTokens = false) {
  const isMoney = savedDollars !== null && !inTokens
  const saving = isMoney ? savedDollars : savedTokens
  const size = Math.abs(saving)
  const amount = isMoney ? dollars(size) : t('tokenCount', { count: compact(size) })
  const words = saving ? t(saving > 0 ? 'savedAmount' : 'lostAmount', { amount }) : t('even')
  return h('span.saving', { 'data-tone': toneOf(saving) }, steps > 0 && words)
}

const tile = (label, value, tone, note) =>
  h(
    'div.card.figure',
    { 'data-tone': tone, 'data-figure': label },
    h('dt', null, t(label)),
    h('dd', null, value.toLocaleString(locale())),
    note && h('dd.help', null, note),
  )

function moneyTile({ savedDollars, dollars: spent, plainDollars, share }) {
  const change = (savedDollars === null ? share : plainDollars ? spent / plainDollars : 1) - 1
  // Beside a tiny request, a small fixed cost is thousands of percent.
  const percent = change <= 1 && Math.abs(change).toLocaleString(locale(), { style: 'percent' })
  const label = change > 0 ? 'moneyLost' : 'moneySaved'
  if (savedDollars === null) return tile(label, percent || '—', toneOf(-change), t('noPrices'))
  const note = percent && change && t(change > 0 ? 'moreThan' : 'lessThan', { percent })
  return tile(label, dollars(Math.abs(savedDollars)), toneOf(savedDollars), note || null)
}

export function figureTiles(figures) {
  const { savedTokens, steps, repairs, rescuedTurns, compactions, troubles } = figures
  return h(
    'dl.figures',
    null,
    moneyTile(figures),
    tile(
      savedTokens < 0 ? 'tokensLost' : 'tokensSaved',
      compact(Math.abs(savedTokens)),
      toneOf(savedTokens),
      t('overSteps', { count: steps }),
    ),
    tile('repairs', repairs),
    tile('rescuedTurns', rescuedTurns),
    tile('compactions', compactions),
    tile('troubles', troubles, toneOf(-troubles)),
  )
}
