// The entry for a session's page saved as one file.
import { pageData, startPage } from './frame.js'
import { sessionPage } from './session.js'
import { t } from './words.js'

const embeddedFile = (file) =>
  'text' in file || 'error' in file ? file : { error: t('notEmbedded') }
const embeddedSource = {
  read: async (files) => files.map(embeddedFile),
  findings: () => pageData.page.findings,
}
const openPlace = {}

startPage(() => sessionPage(pageData.page, embeddedSource, openPlace))
