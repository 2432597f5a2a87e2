// Makes one session's calls to the child, and sends it each event once.
// `served_session.py` is the other end.

import { Outages } from './outages.mjs'
import { Requests } from './requests.mjs'
import { ignore } from './waiting.mjs'

const PAGE_EVENTS = 200
/** Older logs have one for each chunk of a reply. Plugins have met those in the stream. */
const CHUNK_EVENT = 'assistant/chunk'
const UNKNOWN_REQUESTS = 'this DSH sends requests in a way that the bridge does not know'

export class SessionClient {
  route = { provider: '', model: '' }
  inTurn = false
  /** The names of our tools in this session, and of those whose plugin is on. */
  pluginTools = []
  enabledTools = []
  /** The hooks on tools that plugins had at the last request, and what its reply must not run. */
  hooks = []
  denied = new Map()
  /** The ids of calls whose results plugins have seen, and DSH has not logged yet. */
  checkedCalls = new Set()
  /** Why nothing more goes through in this turn: a required plugin has missed something. */
  blocked
  /** From when DSH prepares a step's request until it logs the reply: the turn's abort signal. */
  stepSignal
  /** Whether that request came by, and whether its reply is passing through now. */
  requestSeen = false
  streaming = false
  /** The provider's side of the newest reply. */
  source
  /** Messages that the child has handed over and DSH has not taken yet. */
  injected = []
  notices = []
  /** By id, the results that plugins have shortened for good and DSH's log still has whole. */
  shortened = new Map()
  /** Settles once the last turn's notices are in the log. */
  ending
  #session
  #outages
  /** The turn and step that DSH is in. */
  #position = { turn: 0, step: 0 }
  #bridge
  #used
  /** The child that has the session open, how far it is in the log, and its last request. */
  #link
  #opening
  /** Hooks fire from this seq on. Earlier events are history, or went to an earlier child. */
  #fresh
  #checkedSeqs = new Set()
  #flushing = false
  /** While a tool runs, the calls that wait for it. */
  #behindTool

  constructor(session, bridge, used) {
    this.#session = session
    this.#bridge = bridge
    this.#used = used
    this.#fresh = session.seq
    this.#outages = new Outages(session.id)
  }

  /** The session that the person branched this one from. */
  get origin() {
    const { origin, parentSession } = this.#session.header
    return origin === 'subagent' ? undefined : parentSession
  }

  /** Whether Python has yet to hear of a turn that ran without it. */
  get hasOutages() {
    return this.#outages.read().length > 0
  }

  /** Python is gone. `missedReply` says that a reply therefore goes on unrepaired. */
  lostPython(reason, missedReply = false) {
    if (!this.inTurn) return
    const place = { ...this.#position, seq: this.#session.seq - 1 }
    this.#outages.note(place, reason, missedReply && !this.blocked)
  }

  saw(event) {
    this.#fresh = Math.min(this.#fresh, event.seq)
    if (event.type === CHUNK_EVENT) return
    if (event.type === 'turn/start') {
      this.inTurn = true
      this.ending = undefined
      this.blocked = undefined
      this.#bridge.status.turnBegan(event.time)
    }
    this.#followStep(event)
    if (event.type === 'turn/end') {
      this.inTurn = false
      this.blocked = undefined
      // DSH refuses an append from inside its listener.
      const ending = Promise.resolve().then(() => this.#turnEnded()).catch(ignore)
      // Someone who stopped the turn may have done so because a plugin hangs.
      if (event.data.reason?.kind !== 'aborted') this.ending = ending
    } else if (this.#linked && !this.#flushing) {
      // The child works on these while DSH writes its log and runs tools.
      this.#flushing = true
      setImmediate(() => this.#flush())
    }
  }

  /** Call a method, after the events that the child lacks. Starts the child if need be. */
  async ask(method, params, seconds) {
    if (this.blocked) throw new Error(this.blocked)
    return this.#call(await this.open(), method, params, seconds)
  }

  async beginStep(incoming) {
    const messages = await this.ask('step', { route: this.route, incoming })
    this.injected.push(...messages)
  }

  /** Whether a plugin wants another step. */
  async stopping() {
    return this.#linked && this.#collect('stopping')
  }

  /** Whether to make a failed request again, before DSH has had its say. */
  async refused(purpose, failure) {
    return this.#linked && this.#call(this.#link, 'refused', { purpose, failure })
  }

  /** The same for a step that DSH would give up. */
  async giveUp(failure) {
    return this.#linked && this.#collect('giveUp', { failure })
  }

  /** Gives `stop`, or else any `changes` to the options and `feed`, which takes the reply. */
  async request(options) {
    if (!options.purpose) this.denied = new Map()
    const link = await this.open()
    this.#catchUp(link)
    const { pluginTools } = this
    const ask = (params) => this.#send(link, 'request', { ...params, pluginTools })
    const { stop, changes, hooks, shortened = [] } = await link.requests.rewrite(options, ask)
    for (const message of shortened) this.shortened.set(message.id, message)
    this.hooks = hooks ?? this.hooks
    return { stop, changes, feed: (batch) => this.#feed(link, batch) }
  }

  async open() {
    this.#used(this)
    if (this.#linked) return this.#link
    this.#opening ??= this.#attach().finally(() => { this.#opening = undefined })
    try {
      return await this.#opening
    } catch (error) {
      this.#block(error.message)
      throw error
    }
  }

  close() {
    if (this.#linked) this.#call(this.#link, 'close').catch(ignore)
    this.#link = undefined
  }

  get #linked() {
    return Boolean(this.#link?.child.alive)
  }

  #followStep({ type, seq, data }) {
    if (type === 'turn/start') this.#position = { turn: data.turn, step: 1 }
    if (type === 'step/start') this.#position = { turn: data.turn, step: data.step }
    if (type === 'assistant/message' && this.stepSignal && !this.requestSeen) {
      this.#bridge.status.missedStep(UNKNOWN_REQUESTS)
      this.#block(UNKNOWN_REQUESTS)
    }
    if (type === 'assistant/message' || type === 'step/end') this.stepSignal = undefined
    if (type === 'tool/result' && this.checkedCalls.delete(data.message.source.callId)) {
      this.#checkedSeqs.add(seq)
    }
  }

  #flush() {
    this.#flushing = false
    if (this.#linked) this.#catchUp(this.#link)
  }

  async #turnEnded() {
    this.#showNotices()
    if (!this.#linked && this.hasOutages) await this.open()
    if (!this.#linked) return
    await this.#collect('ended')
    this.#showNotices()
  }

  /** Inside a turn a message could part a call from its result, so it waits for the next step. */
  #showNotices() {
    while (this.notices.length && !this.inTurn) {
      const notice = this.notices.shift()
      this.#session.append('user/message', notice, { surfaceOp: 'append' })
      this.#bridge.status.notice(notice.content[0].text)
    }
  }

  async #collect(method, params) {
    const { again, messages = [], notices = [] } = await this.#call(this.#link, method, params)
    this.injected.push(...messages)
    this.notices.push(...notices)
    return again
  }

  #block(cause) {
    const names = this.#bridge.required.join(', ')
    if (!names) return
    this.blocked ??= `The turn was stopped, because ${names} is required and could not run ` +
      `(${cause}). Run \`dsh-plugins doctor\`.`
  }

  async #feed(link, batch) {
    const answer = await this.#send(link, 'chunks', batch).catch((error) => {
      this.lostPython(error.message, true)
      throw error
    })
    if (answer.denied) this.denied = new Map(Object.entries(answer.denied))
    return answer
  }

  async #attach() {
    const session = this.#session
    const link = { child: await this.#bridge.start(), next: 0, requests: new Requests() }
    const { toolSeconds } = this.#bridge.seconds // Reading a long session takes a while.
    const { cwd, origin, parentSession, version } = session.header
    const events = eventsOf(session)
    link.next = await this.#send(link, 'open', {
      cwd,
      format: version,
      parent: origin === 'subagent' ? parentSession : undefined,
      origin: this.origin,
      times: events.map((event) => event.time),
      warnings: [...this.#bridge.warnings.keys()],
      chinese: Object.fromEntries(this.#bridge.warnings),
    }, toolSeconds)
    link.sent = link.next
    for (const event of events.slice(0, link.next)) link.requests.note(event)
    while (session.seq - link.next > PAGE_EVENTS) await this.#sendPage(link, toolSeconds)
    const outages = this.#outages.read()
    if (outages.length && await this.#send(link, 'outages', { outages }, toolSeconds)) {
      this.#outages.clear()
    }
    return this.#link = link
  }

  #call(link, method, params, seconds) {
    this.#catchUp(link)
    return this.#send(link, method, params, seconds)
  }

  /** No need to wait: the child takes its calls in order. */
  #catchUp(link) {
    while (link.next < this.#session.seq) this.#sendPage(link).catch(ignore)
  }

  async #sendPage(link, seconds) {
    const end = Math.min(link.next + PAGE_EVENTS, this.#session.seq)
    const page = eventsOf(this.#session, link.next, end)
    const events = page.filter(({ type }) => type !== CHUNK_EVENT)
    const params = {
      events: events.map((event) => this.#forChild(event)),
      fresh: this.#fresh,
      after: link.sent,
    }
    for (const event of events) link.requests.note(event)
    link.next = end
    if (events.length) link.sent = events.at(-1).seq + 1
    this.#fresh = Math.max(this.#fresh, end)
    if (events.length) await this.#send(link, 'events', params, seconds)
  }

  #forChild(event) {
    return this.#checkedSeqs.has(event.seq) ? { ...event, checked: true } : withoutStream(event)
  }

  async #send(link, method, params, seconds = this.#bridge.seconds.hookSeconds) {
    try {
      return await this.#inOrder(link.child, method, params, seconds)
    } catch (error) {
      this.#block(error.message)
      if (link.child.alive) {
        this.#bridge.status.problem(error.message)
        // The two copies may now differ, so the next use opens the session afresh.
        if (this.#link === link) this.#link = undefined
      }
      throw error
    }
  }

  /** A tool may be slow, so it runs aside, where only its own session waits for it. */
  #inOrder(child, method, params, seconds) {
    if (this.#behindTool) {
      return new Promise((resolve) => {
        this.#behindTool.push(() => resolve(this.#inOrder(child, method, params, seconds)))
      })
    }
    const aside = method === 'tool'
    const answer = child.call(method, { session: this.#session.id, ...params }, seconds, aside)
    if (aside) {
      const waiting = this.#behindTool = []
      answer.catch(ignore).then(() => {
        this.#behindTool = undefined
        for (const send of waiting) send()
      })
    }
    return answer
  }
}

function eventsOf(session, start = 0, end = session.seq) {
  return session.snapshotEvents?.(start, end) ?? session.events.slice(start, end)
}

/** The recorded chunks, or their seqs in an older log, are many times the size of the message. */
function withoutStream(event) {
  if (event.type !== 'assistant/message' && !event.data?.stream) return event
  return { ...event, sourceEventSeqs: undefined, data: { ...event.data, stream: undefined } }
}
