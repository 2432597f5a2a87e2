// What was kept when text left the context: compactions and files.
import { awaited, empty, folded, h, paged, problem, shown } from "./dom.js";
import { t } from "./words.js";

const TONES = [
  [/fail|bad|lost|reject|invalid/i, "fault"],
  [/warn|partial|degrad|incomplete|un/i, "warning"],
  [/pass|ok|good|complete|verif|valid/i, "repair"],
];
const preformatted = (text) => () => h("pre.text", { tabindex: 0 }, text);

export function compactionCard({ number, checks, summary, replaced, step }, open) {
  const verdict = ({ data }) =>
    data.verdict &&
    h("span.kind", { "data-kind": TONES.find(([words]) => words.test(data.verdict))?.[1] }, shown(data.verdict));
  const reasons = ({ data }) => [data.reasons ?? []].flat().map((reason) => h("li", null, shown(reason)));
  return h(
    "li.card.padded.compaction",
    null,
    h(
      "div.toolbar",
      null,
      h("h2", null, t("compactionNumber", { number })),
      checks.map(verdict),
      h("span.help", null, t("replaced", { count: replaced, step })),
    ),
    checks.map((check) => [
      h("p", null, check.text),
      h("ul.reasons", null, reasons(check)),
      check.data.card && folded("", t("card"), preformatted(shown(check.data.card)), open),
    ]),
    folded("", t("summary"), preformatted(summary)),
  );
}

export function compactionsView(compactions) {
  if (!compactions.length) return empty(t("noCompactions"));
  return paged("ol", compactions.toReversed(), (compaction, at) => compactionCard(compaction, at === 0));
}

/** `{text}` or `{error}`, from a file or a tool. */
export const outcome = ({ text, error }) => (error === undefined ? preformatted(text)() : problem(error));

export function fileEntry(file, read) {
  const heading = [h("code.what", null, file.name), h("span.by", null, file.plugin)];
  return h("li", null, folded(".entry", heading, () => awaited(async () => outcome(await read(file)))));
}

export function filesView(files, read) {
  if (!files.length) return empty(t("noFiles"));
  // A few handoffs would be lost below hundreds of archives.
  const folders = [...Map.groupBy(files, (file) => file.folder)].sort((a, b) => a[1].length - b[1].length);
  return folders.map(([folder, inside]) => [
    h("h2.folder", null, `${folder}/`, h("span.count", null, inside.length)),
    paged("ol.card.rows", inside.toReversed(), (file) => fileEntry(file, read)),
  ]);
}
