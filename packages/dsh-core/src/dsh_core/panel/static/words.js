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

export const t = (key, values) =>
  say(WORDS[key]).replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString(locale()))

/** The words for a name that plugins choose, or else the name itself. */
export const named = (group, name) =>
  `${group}.${name}` in WORDS ? t(`${group}.${name}`) : `${name}`

export const dateAndTime = (time) =>
  new Date(time).toLocaleString(locale(), { dateStyle: 'medium', timeStyle: 'short' })
