// The interface's own words, as [English, Chinese]. Plugins bring theirs in the same form.
import { PAGE_WORDS } from './page_words.js'
import { SETTINGS_WORDS } from './settings_words.js'

const WORDS = { ...PAGE_WORDS, ...SETTINGS_WORDS }

let language = 'en'

export const currentLanguage = () => language
export const locale = () => (language === 'zh' ? 'zh-CN' : 'en')

export function setLanguage(tag) {
  language = tag.toLowerCase().startsWith('zh') ? 'zh' : 'en'
}

export const say = (words) => (language === 'zh' && words[1]) || words[0]

/** `{name}` stands for a value, and `{name|one|many}` for the word that goes with that number. */
export const t = (key, values) =>
  say(WORDS[key]).replace(/\{(\w+)(?:\|(.*?)\|(.*?))?\}/g, (_, name, one, many) =>
    many === undefined ? values[name].toLocaleString(locale()) : values[name] === 1 ? one : many,
  )

/** The words for a name that plugins choose, or else the name itself. */
export const named = (group, name) =>
  `${group}.${name}` in WORDS ? t(`${group}.${name}`) : `${name}`

/** A plugin's own words for one of its codes, from the `terms` that it declares. */
export const term = (terms, code, otherwise) =>
  terms && Object.hasOwn(terms, code) ? say(terms[code]) : otherwise

export const dateAndTime = (seconds) =>
  new Date(seconds * 1000).toLocaleString(locale(), { dateStyle: 'medium', timeStyle: 'short' })
