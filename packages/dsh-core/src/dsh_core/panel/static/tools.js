// The plugins' read-only tools, and what the model would get from them.
import { awaited, empty, fill, folded, h } from './dom.js'
import { inputFor } from './inputs.js'
import { region } from './patch.js'
import { outcome } from './timeline.js'
import { t, term } from './words.js'

function toolForm(tool, run) {
  const values = {}
  const result = h('div', { 'aria-live': 'polite' })
  function argument({ name, input, help, required }) {
    // Everything is typed or picked, so that "not set" can be told from "off".
    const choices =
      input.kind === 'switch' ? [true, false] : input.options?.filter((option) => option !== null)
    const change = (value) => (values[name] = value === '' || value === null ? undefined : value)
    const control = inputFor({
      input: choices ? { kind: 'select', options: [null, ...choices] } : input,
      value: null,
      change,
      attributes: { 'aria-label': name, required },
    })
    const words = h('div.field-words', null, h('code', null, name), help && h('p.help', null, help))
    return h('div.field', { 'data-wide': control.matches('textarea') }, words, control)
  }
  function onsubmit(event) {
    event.preventDefault()
    fill(
      result,
      awaited(async () => outcome(await run(tool.name, values))),
    )
  }
  const submit = h('button.primary', null, t('run'))
  return [
    h(
      'form.tool',
      { onsubmit },
      h('p', null, tool.description),
      tool.arguments.map(argument),
      submit,
    ),
    result,
  ]
}

/** The plugin's words for people, where it has some, stand in for those meant for the model. */
const inReadersWords = (tool, terms) => ({
  ...tool,
  description: term(terms[tool.plugin], tool.name, tool.description),
  arguments: tool.arguments.map((argument) => ({
    ...argument,
    help: term(terms[tool.plugin], argument.name, argument.help),
  })),
})

export function toolsView(source) {
  const heading = (tool) => [
    h('code', null, tool.name),
    h('span.what.help', null, tool.description),
  ]
  const entry = (tool) =>
    h(
      'li',
      null,
      folded('.entry', heading(tool), () => toolForm(tool, source.run)),
    )
  const { element, show } = region((tools) =>
    tools.length
      ? [h('p.note', null, t('toolsHelp')), h('ol.card.rows', null, tools.map(entry))]
      : empty(t('noTools')),
  )
  const update = ({ tools, terms }) => show(tools.map((tool) => inReadersWords(tool, terms)))
  return { element, update }
}
