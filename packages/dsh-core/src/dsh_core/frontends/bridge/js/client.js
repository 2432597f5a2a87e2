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

    function placeViews(slots, react) {
      const { createElement: h, useEffect, useRef, useState, useSyncExternalStore } = react
      const BASE = new URL('dsh-plugins/', document.baseURI)
      const CHANGED = 'dsh-plugins:changed'
      const POLL_MS = 10_000
      const SETTLE_MS = 1500
      const WORDS = {
        rules: ['Rules', '规则'],
        tab: ['Plugins', '插件'],
        settings: ['Session plugins', '会话插件'],
        down: [
          'The plugins are not running. “dsh-plugins doctor” says why.',
          '插件未在运行。可用“dsh-plugins doctor”查看原因。',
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
      .dsh-plugins-line[role] { padding: 12px 14px; font-size: 13px }`
      const sheet = new CSSStyleSheet()
      sheet.replaceSync(STYLE)
      document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet]

      const language = () => (document.documentElement.lang.startsWith('zh') ? 'zh' : 'en')
      const say = (key) => WORDS[key][language() === 'zh' ? 1 : 0]
      const announce = () => dispatchEvent(new Event(CHANGED))

      function watchLanguage(changed) {
        const observer = new MutationObserver(changed)
        observer.observe(document.documentElement, { attributeFilter: ['lang'] })
        return () => observer.disconnect()
      }

      // Every turn on the screen asks the same question at once.
      const asking = new Map()
      function ask(name, session) {
        const url = `${BASE}api/${name}?${new URLSearchParams({ session, language: language() })}`
        if (!asking.has(url)) {
          const answer = fetch(url).then(
            (response) => (response.ok ? response.json() : null),
            () => null,
          )
          asking.set(
            url,
            answer.finally(() => asking.delete(url)),
          )
        }
        return asking.get(url)
      }

      /** Undefined at first, and null while Python does not answer. `schedule` says when to ask again. */
      function useAnswer(name, session, schedule) {
        const [known, setKnown] = useState({})
        useEffect(() => {
          const ended = new AbortController()
          const update = () =>
            ask(name, session).then(
              (answer) => ended.signal.aborted || setKnown({ session, answer }),
            )
          update()
          const timer = schedule(update, ended.signal)
          return () => {
            ended.abort()
            clearTimeout(timer)
          }
        }, [name, session])
        return known.session === session ? known.answer : undefined
      }

      let views
      let failedImports = 0
      function loadViews() {
        // Browsers remember a failed import by its address.
        return (views ??= import(`${BASE}panel.js?${failedImports}`).catch((error) => {
          views = undefined
          failedImports += 1
          throw error
        }))
      }

      function View({ view, id }) {
        const element = useRef()
        const [failed, setFailed] = useState(false)
        const lang = useSyncExternalStore(watchLanguage, language)
        useEffect(() => {
          let wanted = true
          loadViews()
            .then(
              ({ mount }) =>
                wanted && mount(element.current, { view, id, language: lang, onSaved: announce }),
            )
            .then(
              () => false,
              () => true,
            )
            .then((broke) => wanted && setFailed(broke))
          return () => {
            wanted = false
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

      function Capsule({ sessionId }) {
        useSyncExternalStore(watchLanguage, language)
        const [button, popover] = [useRef(), useRef()]
        const [place, setPlace] = useState(null)
        const badge = useAnswer('badge', sessionId, (update, signal) => {
          addEventListener(CHANGED, update, { signal })
          return setInterval(() => document.hidden || update(), POLL_MS)
        })
        useEffect(() => {
          button.current.popoverTargetElement = popover.current
          popover.current.onbeforetoggle = ({ newState }) => {
            setPlace(newState === 'open' ? beside(button.current.getBoundingClientRect()) : null)
            announce()
          }
        }, [])
        const trouble = badge === null ? say('down') : badge?.problems.join('\n')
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
            badge && mark(badge.rules),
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

      function TurnLine({ sessionId, turn }) {
        // The turn's last reports may still be on their way to Python.
        const line = useAnswer('turns', sessionId, (update) => setTimeout(update, SETTLE_MS))?.[
          turn.turn
        ]
        if (!line) return null
        return h(
          'p',
          { className: 'dsh-plugins-line', 'data-trouble': line.trouble ? '' : undefined },
          `${say('tab')} · ${line.text}`,
        )
      }

      function place(name, options, component) {
        const register = () => slots.register({ name, order: 50, ...options }, component)
        contained(() => slots.inject(name, () => contained(register) ?? (() => {})))
      }

      const id = 'dsh-plugins'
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
      apply: (ctx) => contained(() => placeViews(ctx.slots, require('react'))),
    }
  },
})
