// The interface's own words, as [English, Chinese]. Plugins bring theirs in the same form.

const WORDS = {
  sessions: ['Sessions', '会话'],
  settings: ['Settings', '设置'],
  loading: ['Loading…', '加载中…'],
  more: ['Show more ({count} left)', '显示更多（还有 {count} 条）'],
  noMatch: ['Nothing matches.', '没有匹配的内容。'],
  unreachable: ['The server does not answer. Is it still running?', '服务没有响应，它还在运行吗？'],
  otherLanguage: ['中文', 'English'],
  theme: ['Switch between light and dark', '切换浅色与深色'],

  filterSessions: ['Filter by title, model or id', '按标题、模型或 ID 筛选'],
  noSessions: [
    'No sessions yet. Run one with the plugins, or try `dsh-plugins replay --example --save`.',
    '还没有会话。启用插件运行一次，或试试 `dsh-plugins replay --example --save`。',
  ],
  untitled: ['Untitled session', '未命名会话'],
  subagent: ['subagent', '子代理'],
  parentSession: ['Parent session', '父会话'],

  appliesTo: ['Applies to', '适用范围'],
  everyone: ['Everyone', '全部'],
  providerNamed: ['Provider: {name}', '供应商：{name}'],
  nextStep: ['Changes apply at the next step.', '修改从下一步开始生效。'],
  sessionScope: [
    'For this session and its subagents, from the next step.',
    '作用于本会话及其子代理，从下一步开始生效。',
  ],
  saved: ['Saved', '已保存'],
  reset: ['Reset', '恢复'],
  resetField: ['Reset {name}', '恢复{name}'],
  resetAll: ['Reset all', '全部恢复'],
  defaultIs: ['Default: {value}', '默认：{value}'],
  moreSettings: ['More settings', '更多设置'],
  shared: ['All plugins', '所有插件'],
  inactive: ['Not loaded', '未加载'],
  outranked: ['set by {origin}, which outranks this page', '由{origin}设定，优先于此处'],
  'origin.default': ['default', '默认'],
  'origin.settings.yaml': ['settings.yaml', 'settings.yaml'],
  'origin.saved': ['saved for everyone', '全局设置'],
  'origin.environment': ['the environment', '环境变量'],
  'origin.this run': ['this run', '本次运行'],
  'origin.provider': ['provider {id}', '供应商 {id}'],
  'origin.parent': ['from the parent session', '继承自父会话'],
  'origin.family': ['from the session it branched from', '继承自分支前的会话'],
  'origin.session': ['this session', '本会话'],
  'value.true': ['On', '开'],
  'value.false': ['Off', '关'],
  'value.auto': ['Auto', '自动'],
  'value.null': ['Not set', '未设置'],
  'value.en': ['English', 'English'],
  'value.zh': ['中文', '中文'],
  onePerLine: ['One per line', '每行一项'],
  badJson: ['This is not valid JSON.', '这不是有效的 JSON。'],
  patterns: ['Patterns', '通配规则'],
  unavailable: ['Saved, but not available now', '已保存但当前不可用'],
  unseen: ['Saved, but not seen yet', '已保存但尚未出现'],
  noRoutes: ['No routes are known yet.', '还没有已知的路由。'],
  provider: ['provider', '供应商'],
  model: ['model, or *', '模型，或 *'],
  add: ['Add', '添加'],

  notStored: ['Nothing has been recorded for this session yet.', '本会话还没有任何记录。'],
  refresh: ['New activity: refresh', '有新动态，点击刷新'],
  download: ['Save as HTML', '另存为 HTML'],
  steps: ['Steps', '步数'],
  repairs: ['Repairs', '修复'],
  troubles: ['Warnings and faults', '警告与故障'],
  cost: ['Cost, estimated', '费用（估算）'],
  costHelp: [
    'The whole bill, against the same steps without the plugins.',
    '全部费用，与不使用插件的相同步骤相比。',
  ],
  contextSize: ['Context size per step', '每步的上下文大小'],
  characters: ['characters', '字符'],
  withPlugins: ['With plugins', '使用插件'],
  withoutPlugins: ['Without', '不使用'],
  plotHelp: ['The arrow keys move through the steps.', '用方向键逐步查看。'],
  stepNumber: ['Step {step}', '第 {step} 步'],
  position: ['turn {turn}, step {step}', '第 {turn} 轮第 {step} 步'],
  timeline: ['Timeline', '时间线'],
  compactions: ['Compactions', '压缩'],
  findings: ['Findings', '结论'],
  noFindings: ['The plugins have nothing to add.', '插件没有需要补充的结论。'],
  search: ['Search', '搜索'],
  files: ['Files', '文件'],
  tools: ['Tools', '工具'],
  all: ['All', '全部'],
  filter: ['Filter', '筛选'],
  newestFirst: ['Newest first', '最新在前'],
  oldestFirst: ['Oldest first', '最早在前'],
  quiet: ['The plugins had nothing to do in this session.', '插件在本会话中没有任何动作。'],
  before: ['Before', '修复前'],
  after: ['After', '修复后'],
  'kind.repair': ['Repair', '修复'],
  'kind.summary': ['Summary', '摘要'],
  'kind.rescue': ['Rescue', '挽救'],
  'kind.archive': ['Archive', '归档'],
  'kind.handoff': ['Handoff', '交接'],
  'kind.compaction': ['Compaction', '压缩'],
  'kind.inject': ['To the model', '发给模型'],
  'kind.show': ['To you', '提示用户'],
  'kind.warning': ['Warning', '警告'],
  'kind.fault': ['Fault', '故障'],
  'block.text': ['text', '正文'],
  'block.reasoning': ['reasoning', '思考'],
  'block.tool-call': ['tool call', '工具调用'],
  noCompactions: ['This session has not been compacted.', '本会话尚未压缩过。'],
  compactionNumber: ['Compaction {number}', '第 {number} 次压缩'],
  replaced: ['{count} messages replaced after step {step}', '第 {step} 步后替换了 {count} 条消息'],
  'verdict.admitted': ['Admitted', '通过'],
  'verdict.repaired': ['Repaired', '已补全'],
  'verdict.quarantined': ['Quarantined', '已隔离'],
  size: ['{size} characters', '{size} 字符'],
  card: ['Card', '索引卡'],
  summary: ['Summary', '摘要'],
  shortened: ['Shortened messages, in full', '已缩短消息的全文'],
  noFiles: ['No archives or handoffs.', '没有归档或交接文件。'],
  notEmbedded: ['Left out, to keep this page small.', '为控制页面大小，未包含此文件。'],
  searchHint: ['A name, path, error or phrase', '名称、路径、报错或短语'],
  run: ['Run', '运行'],
}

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
