// What happened to each op of a trace, and the queries that find one. trace_history.py does the same.

const HEAD = /^(?:%\S+ = )?(?:"([^"]*)"?|(\S*))(?: @(?:"([^"]*)|(\S+)))?/;
const WORD = /(?:"[^"]*"|\S)+(?: = (?:"[^"]*"|\S)+)?/g;
const PLACE = /^(.*?):([0-9]+)(?::([0-9]+))?$/;
const ACTIONS = { insert: "inserted", update: "modified", move: "moved", replace: "replaced", erase: "erased" };

/** The history of each op, region and block, by the id of its node. */
function makeHistories(trace) {
  const nodes = new Map([[0, { id: 0, kind: BLOCK, function: trace.function, changes: [], declines: [] }]]);
  const apply = ([verb, id, ...rest], step) => {
    if (!nodes.has(id)) {
      const parent = nodes.get(rest[0]), kind = (parent.kind + 1) % 3, text = rest[2];
      const head = kind === OP ? HEAD.exec(text) : [];
      nodes.set(id, {
        id, kind, parent, text, texts: text, born: step,
        name: head[1] || head[2], function: head[3] || head[4] || parent.function,
        location: "", sourceNames: "", changes: [], declines: [],
      });
    }
    const node = nodes.get(id);
    if (verb === "insert" || verb === "update") node.latest = rest.at(-1);
    if (step === INPUT) return;
    if (verb === "update") node.texts += "\n" + node.latest;
    const change = { step, action: ACTIONS[verb], text: verb === "replace" ? rest[0] : node.latest };
    const last = node.changes.at(-1);
    if (last?.step === step && last.action === change.action) node.changes.pop();
    node.changes.push(change);
  };
  for (const edit of trace.input) apply(edit, INPUT);
  trace.steps.forEach(({ edits, node }, step) => {
    const root = node && nodes.get(node);
    if (root && !edits.some(([, id]) => id === node)) root.changes.push({ step, action: "matched", text: root.latest });
    for (const edit of edits) apply(edit, step);
  });
  for (const decline of trace.declines) nodes.get(decline.node)?.declines.push(decline);
  for (const { file, ops } of trace.locations)
    for (const [id, line, column, sourceNames] of ops)
      Object.assign(nodes.get(id) ?? {}, { location: `${file}:${line}:${column}`, sourceNames });
  return nodes;
}

const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const unquoted = (text) => text.replace(/^"+|"+$/g, "");

function makeTest(word) {
  const whole = new RegExp(literally(word) + "(?![\\w.$-])");
  if (word[0] === "%") return (op) => whole.test(op.texts) || whole.test(op.sourceNames);
  if (word[0] === "@") {
    const name = unquoted(word.slice(1));
    return (op) => op.function === name || whole.test(op.texts);
  }
  const place = PLACE.exec(word);
  if (place) {
    const file = unquoted(place[1]);
    const end = new RegExp(`${file && "(^|/)" + literally(file)}:${place[2]}:${place[3] ?? "[0-9]+"}$`);
    return (op) => end.test(op.location) || (file && op.texts.includes(word));
  }
  const lower = word.toLowerCase();
  return (op) => op.texts.toLowerCase().includes(lower);
}

/** One trace of the page. */
class Run {
  constructor(trace, index) {
    Object.assign(this, { trace, index });
    const where = trace.function ? `@${trace.function}` : HEAD.exec(trace.input[0]?.[4] ?? "")[0] || "no ops";
    this.label = trace.pass ? `${trace.pass} on ${where}` : where;
  }

  get histories() {
    return (this.madeHistories ??= makeHistories(this.trace));
  }

  get ops() {
    return (this.madeOps ??= [...this.histories.values()].filter((node) => node.kind === OP));
  }

  find(query) {
    const tests = (query.match(WORD) ?? []).map(makeTest);
    return this.ops.filter((op) => tests.every((test) => test(op)));
  }

  /** The ops that a record may be about, if it gives only their location and perhaps their name. */
  opsAt(location, name) {
    if (!location && !name) return [];
    const located = this.trace.locations.length > 0;
    return this.ops.filter((op) => (!located || op.location === location) && (name ? op.name === name : located));
  }

  /** The change that answers "what happened to this op?". A conversion's commit only erases what a pattern replaced. */
  fateOf({ changes }) {
    const last = changes.at(-1), before = changes.at(-2);
    const deferred = before?.action === "matched" && last.action === "erased" && this.trace.steps[last.step].kind === "commit";
    return deferred ? { ...before, action: "replaced" } : last;
  }

  /** Who made a step or declined. */
  actor(record) {
    if (record.pattern !== null) return this.trace.patterns[record.pattern].name;
    if (record.kind === "pass") return this.trace.pass ?? "pass";
    return KINDS.get(record.kind)?.[0] ?? record.kind;
  }
}

const KINDS = new Map([
  ["fold", ["fold", "The op's folder"]],
  ["dead-code", ["dead code", "The driver erased what was unused or unreachable"]],
  ["constants", ["constants", "The driver merged equal constants"]],
  ["driver", ["driver", "Changes without notice, such as hoisted constants and merged blocks"]],
  ["pass", ["pass", "What the pass changed outside of any pattern"]],
  ["rollback", ["rollback", "The conversion took back steps that did not lead to legal IR"]],
  ["commit", ["commit", "The conversion now replaced the uses of what it had replaced, and resolved its casts"]],
]);
