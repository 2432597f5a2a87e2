// The browser half: gives the panel's views a place in DSH's page. Python serves the views, and
// they are imported on demand. A throw at load or in `apply` would take DSH's whole page down, so
// both are caught; DSH itself contains one in a component.

window.__ModuleLoader__.load({
  id: 'dsh-plugins-bridge',
  factory(require) {
    function contained(action) {
      try {
        return action()
      } catch (error) {
        console.error('dsh-plugins:', error)
      }
    }

    function placeViews(ctx, react) {
      const { createElement: h, useEffect, useRef, useState, useSyncExternalStore } = react
      const BASE = new URL('dsh-plugins/', document.baseURI)
      const CHANGED = 'dsh-plugins:changed'
      const RECOVERED = 'dsh-plugins:recovered'
      const COMMAND_DONE = 'dsh-plugins:command'
      const POLL_MS = 3000
      const SETTLE_MS = 1500
      const WORDS = {
        rules: ['Rules', '规则'],
        tab: ['Plugins', '插件'],
        settings: ['Session plugins', '会话插件'],
        down: [
          'The plugins are not running. They come back by themselves; “dsh-plugins doctor” says why they stopped.',
          '插件未在运行，稍后会自动恢复。可用“dsh-plugins doctor”查看原因。',
        ],
      }
      const SOFT = 'var(--dsw-alias-label-tertiary)'
      const WARN = 'var(--dsw-alias-state-warn-label)'
      const STYLE = `
      .dsh-plugins-capsule { display: inline-flex; align-items: center; gap: 6px; height: 28px; padding: 0 8px;
        border: 0; border-radius: 14px; background: none; color: var(--dsw-alias-label-secondary);
        font: inherit; font-size: 13px; white-space: nowrap; cursor: pointer }
      .dsh-plugins-capsule:hover { background: var(--dsw-alias-interactive-bg-hover) }
      .dsh-plugins-capsule b { min-width: 18px; border-radius: 9px; font-size: 11px; line-height: 18px;
        color: var(--dsw-alias-state-business-primary); background: color-mix(in srgb, currentColor 15%, transparent) }
      .dsh-plugins-capsule b[data-trouble] { color: ${WARN} }
      .dsh-plugins-popover { box-sizing: border-box; width: min(440px, 100vw - 16px); margin: 0; padding: 0;
        border: 1px solid var(--dsw-alias-border-l2); border-radius: 14px; white-space: normal; cursor: auto;
        background: var(--dsw-alias-bg-layer-2); box-shadow: 0 8px 32px #0003; overscroll-behavior: contain }
      .dsh-plugins-title { margin: 0 0 12px; font-size: 16px; font-weight: 500 }
      .dsh-plugins-line { margin: 0; color: ${SOFT}; font-size: 12px; line-height: 20px; overflow-wrap: anywhere }
      .dsh-plugins-line[data-trouble] { color: ${WARN} }
      .dsh-plugins-line[role] { padding: 12px 14px; font-size: 13px }
      .dsh-plugins-turn { min-width: 0; display: grid; gap: 6px }
      .dsh-plugins-text { box-sizing: border-box; margin: 0; max-height: 260px; padding: 8px 12px; overflow: auto;
        border: 1px solid var(--dsw-alias-border-l2); border-radius: 10px; color: var(--dsw-alias-label-secondary);
        font-size: 13px; line-height: 20px; white-space: pre-wrap; overflow-wrap: anywhere }
      .dsh-plugins-text[data-trouble] { color: var(--dsw-alias-state-error-primary) }`
      const sheet = new CSSStyleSheet()
      sheet.replaceSync(STYLE)
      document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet]

      const language = () => (document.documentElement.lang.startsWith('zh') ? 'zh' : 'en')
      const say = (key) => WORDS[key][language() === 'zh' ? 1 : 0]
      const announce = (type = CHANGED) => dispatchEvent(new Event(type))

      function watchLanguage(changed) {
        const observer = new MutationObserver(changed)
        observer.observe(document.documentElement, { attributeFilter: ['lang'] })
        return () => observer.disconnect()
      }

      // Every turn on the screen asks the same question at once, so they share a request. One
      // that is under way may be out of date by now, and the next waits for it.
      const [newest, unsent] = [new Map(), new Map()]
      function ask(name, session) {
        const url = `${BASE}api/${name}?${new URLSearchParams({ session, language: language() })}`
        async function send(earlier) {
          await earlier
          unsent.delete(url)
          const response = await fetch(url)
          return response.ok ? response.json() : null
        }
        if (!unsent.has(url)) {
          const answer = send(newest.get(url)).catch(() => null)
          newest.set(url, answer)
          unsent.set(url, answer)
        }
        return unsent.get(url)
      }

      /**
       * `{answer, down}`. The last answer stays while Python is down, or else it is undefined.
       * `schedule(update, signal)` says when to ask again, and so does a change in `causes`.
       */
      function useAnswer(name, session, schedule, causes = []) {
        const lang = useSyncExternalStore(watchLanguage, language)
        const [known, setKnown] = useState({})
        useEffect(() => {
          const ended = new AbortController()
          async function update() {
            const answer = await ask(name, session)
            if (ended.signal.aborted) return
            const kept = (last) => (last.session === session ? last.answer : undefined)
            setKnown((last) => ({ session, answer: answer ?? kept(last), down: !answer }))
          }
          update()
          const timer = schedule(update, ended.signal)
          return () => {
            ended.abort()
            clearTimeout(timer)
          }
        }, [name, session, lang, ...causes])
        return known.session === session ? known : {}
      }

      function keepAsking(update, signal) {
        addEventListener(CHANGED, update, { signal })
        return setInterval(() => document.hidden || update(), POLL_MS)
      }

      /** The turn's last reports may still be on their way to Python. */
      function askOnceMore(update, signal) {
        addEventListener(RECOVERED, update, { signal })
        return setTimeout(update, SETTLE_MS)
      }

      let views
      let failedImports = 0
      async function loadViews() {
        try {
          // Browsers remember a failed import by its address.
          return (views ??= await import(`${BASE}panel.js?${failedImports}`))
        } catch (error) {
          failedImports += 1
          throw error
        }
      }

      function View({ view, id }) {
        const element = useRef()
        const [failed, setFailed] = useState(false)
        const lang = useSyncExternalStore(watchLanguage, language)
        useEffect(() => {
          let wanted = true
          let timer
          async function show() {
            try {
              const { mount } = await loadViews()
              if (!wanted) return
              mount(element.current, { view, id, language: lang })
              setFailed(false)
            } catch {
              if (!wanted) return
              setFailed(true)
              timer = setTimeout(show, POLL_MS)
            }
          }
          show()
          return () => {
            wanted = false
            clearTimeout(timer)
          }
        }, [view, id, lang])
        return h(
          'div',
          { style: { width: '100%' } },
          failed &&
            h(
              'p',
              { className: 'dsh-plugins-line', role: 'alert', 'data-trouble': '' },
              say('down'),
            ),
          h('div', { ref: element }),
        )
      }

      function Capsule({ sessionId, useProjection }) {
        const [button, popover] = [useRef(), useRef()]
        const [place, setPlace] = useState(null)
        const { answer: badge, down } = useAnswer('badge', sessionId, keepAsking)
        const { provider, model } = useProjection?.('modelSelection')?.next ?? {}
        useEffect(() => void announce(), [provider, model])
        useEffect(() => (down ? () => void announce(RECOVERED) : undefined), [down])
        useEffect(() => {
          button.current.popoverTargetElement = popover.current
          popover.current.onbeforetoggle = ({ newState }) => {
            setPlace(newState === 'open' ? beside(button.current.getBoundingClientRect()) : null)
            announce()
          }
        }, [])
        const problems = [...(badge?.problems ?? []), ...(views?.unsaved(sessionId) ?? [])]
        const trouble = down ? say('down') : problems.join('\n')
        const mark = (text, attributes) => h('b', attributes, text)
        return h(
          'span',
          null,
          h(
            'button',
            {
              ref: button,
              type: 'button',
              className: 'dsh-plugins-capsule',
              title: trouble || undefined,
            },
            say('rules'),
            badge && !down && mark(badge.rules),
            trouble && mark('!', { 'data-trouble': '', role: 'img', 'aria-label': trouble }),
          ),
          h(
            'div',
            {
              ref: popover,
              popover: 'auto',
              role: 'dialog',
              'aria-label': say('rules'),
              className: 'dsh-plugins-popover',
              style: place,
            },
            place && h(View, { view: 'capsule', id: sessionId }),
          ),
        )
      }

      /** On whichever side of `anchor` has more room. */
      function beside(anchor) {
        const [above, below] = [anchor.top, innerHeight - anchor.bottom]
        return {
          left: Math.max(8, Math.min(anchor.left, innerWidth - 448)),
          right: 'auto',
          top: above > below ? 'auto' : anchor.bottom + 6,
          bottom: above > below ? innerHeight - anchor.top + 6 : 'auto',
          maxHeight: Math.min(600, Math.max(above, below) - 14),
        }
      }

      /** Whole, and wrapped. DSH's own rows cut a long line. */
      const textBox = (text, isError, key) =>
        h(
          'div',
          { key, className: 'dsh-plugins-text', tabIndex: 0, 'data-trouble': isError ? '' : undefined },
          text,
        )

      function TurnLine({ sessionId, turn: { turn } }) {
        const { answer: lines } = useAnswer('turns', sessionId, askOnceMore)
        // Asked after each answer of Python's, which by then has those that it has stored.
        const { answer: outages = [] } = useAnswer('outages', sessionId, askOnceMore, [lines])
        const { text = '', trouble, notices = [] } = lines?.[turn] ?? {}
        const waiting = outages.find((outage) => outage.turn === turn)?.[language()]
        const parts = [!text.includes(waiting) && waiting, text].filter(Boolean)
        if (!parts.length && !notices.length) return null
        return h(
          'div',
          { className: 'dsh-plugins-turn' },
          h(
            'p',
            { className: 'dsh-plugins-line', 'data-trouble': trouble || waiting ? '' : undefined },
            [say('tab'), ...parts].join(' · '),
          ),
          notices.map((notice, at) => textBox(notice, false, at)),
        )
      }

      const CommandRow = ({ node: { name, args, outcome } }) =>
        h(
          'div',
          { className: 'dsh-plugins-turn' },
          h('p', { className: 'dsh-plugins-line' }, `/${name}${args ?? ''}`),
          outcome && textBox(outcome.text, outcome.kind === 'error'),
        )

      /** DSH shows no command's result before a session's first message, so this does. */
      function FirstCommand({ sessionId, session }) {
        const [last, setLast] = useState()
        useEffect(() => {
          const done = ({ detail }) => setLast(detail)
          addEventListener(COMMAND_DONE, done)
          return () => removeEventListener(COMMAND_DONE, done)
        }, [])
        if (!session.blank || last?.sessionId !== sessionId) return null
        return h('div', { role: 'status', style: { margin: '0 16px' } }, textBox(last.text, last.kind === 'error'))
      }

      function place(name, options, component) {
        const register = () => ctx.slots.register({ name, order: 50, ...options }, component)
        contained(() => ctx.slots.inject(name, () => contained(register) ?? (() => {})))
      }

      const id = 'dsh-plugins'
      ctx.on('command/executed', (sessionId, name, result) => {
        if (name !== id) return
        dispatchEvent(new CustomEvent(COMMAND_DONE, { detail: { sessionId, ...result } }))
        announce()
      })
      place('conversation.input.dock', { id }, FirstCommand)
      place('conversation.chat.commandview', { key: id }, CommandRow)
      place('conversation.input.left', { id }, Capsule)
      place('conversation.chat.turnTail', { id }, TurnLine)
      place('conversation.view', { id, label: () => say('tab') }, ({ sessionId }) =>
        h(View, { view: 'session', id: sessionId }),
      )
      place('settings.section', { id, label: () => say('settings') }, () => [
        h('h2', { key: 'title', className: 'dsh-plugins-title' }, say('settings')),
        h(View, { key: 'view', view: 'settings' }),
      ])
      for (const key of ['llm-deepseek', 'llm-deepseek-account', 'llm-pi-ai']) {
        place('settings.models.provider-card', { key }, ({ provider }) =>
          h(View, { view: 'provider', id: provider.provider }),
        )
      }
    }

    return {
      inject: ['slots'],
      apply: (ctx) => contained(() => placeViews(ctx, require('react'))),
    }
  },
})
