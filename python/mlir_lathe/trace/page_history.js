// What happened to each op of a trace, and the queries that find one. history.py does the same.

const HEAD = /^(?:%\S+ = )?(?:"([^"]*)"?|(\S*))(?: @(?:"([^"]*)|(\S+)))?/;
const WORD = /(?:"[^"]*"|\S)+(?: = (?:"[^"]*"|\S)+)?/g;
const PLACE = /^(.*?):([0-9]+)(?::([0-9]+))?$/;
const LINE = /^(?:%[^=]*= *)?"?([\w.$]+)/;
// A trace keeps only the start of a long line of the input.
const QUOTED = 200;
const ACTIONS = { insert: "inserted", update: "modified", move: "moved", replace: "replaced", erase: "erased" };

function tellAncestors({ parent }, step) {
  for (let node = parent; node && node.stepsInside.at(-1) !== step; node = node.parent) node.stepsInside.push(step);
}

/** The history of each op, region and block, by the id of its node. */
function makeHistories(trace) {
  const root = { id: 0, kind: BLOCK, function: trace.function, changes: [], declines: [], stepsInside: [] };
  const nodes = new Map([[0, root]]);
  const apply = ([verb, id, ...rest], step) => {
    const action = verb === "insert" && nodes.has(id) ? "restored" : ACTIONS[verb];
    if (!nodes.has(id)) {
      const parent = nodes.get(rest[0]), kind = (parent.kind + 1) % 3, text = rest[2];
      const head = kind === OP ? HEAD.exec(text) : [];
      const node = {
        id, kind, text, texts: text, born: step,
        name: head[1] || head[2], symbol: head[3] || head[4],
        location: "", sourceNames: "", sourceLine: "", changes: [], declines: [], stepsInside: [],
      };
      node.function = node.symbol || parent.function;
      /** The closest symbol that is or holds it, or else the outermost op. */
      node.home = node.symbol ? node : (parent.home ?? node);
      nodes.set(id, node);
    }
    const node = nodes.get(id);
    // What a nested run did is told in that run.
    const isOwn = step !== INPUT && trace.steps[step].kind !== "nested";
    if (verb === "move" && isOwn) tellAncestors(node, step);
    if (verb === "insert" || verb === "move") node.parent = nodes.get(rest[0]);
    if (verb === "insert" || verb === "update") node.latest = rest.at(-1);
    if (verb === "insert" || verb === "erase") node.erased = verb === "erase";
    if (step === INPUT) return;
    if (verb === "update") node.texts += "\n" + node.latest;
    if (!isOwn) return void (node.nestedStep = step);
    tellAncestors(node, step);
    const change = { step, action, text: verb === "replace" ? rest[0] : node.latest };
    const last = node.changes.at(-1);
    if (last?.step === step && last.action === action) node.changes.pop();
    node.changes.push(change);
  };
  for (const edit of trace.input) apply(edit, INPUT);
  trace.steps.forEach(({ edits, node }, step) => {
    const root = node && nodes.get(node);
    if (root && !edits.some(([, id]) => id === node)) root.changes.push({ step, action: "matched", text: root.latest });
    for (const edit of edits) apply(edit, step);
  });
  for (const decline of trace.declines) nodes.get(decline.node)?.declines.push(decline);
  for (const { file, ops, lines } of trace.locations) {
    const quoted = new Map(lines.map(([line, text]) => [line, squeezed(text)]));
    for (const [id, line, column, sourceNames] of ops) {
      const location = `${file}:${line}:${column}`;
      Object.assign(nodes.get(id) ?? {}, { location, sourceNames, sourceLine: quoted.get(line) ?? "" });
    }
  }
  return nodes;
}

const squeezed = (text) => text.trim().replace(/\s+/g, " ");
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
    this.end = trace.order?.[1] ?? index;
    /** The pass, after the one that ran it, if any. */
    this.pass = [trace.within, trace.pass].filter(Boolean).join(" › ");
    this.label = this.pass ? `${this.pass} on ${where}` : where;
  }

  get histories() {
    return (this.madeHistories ??= makeHistories(this.trace));
  }

  get ops() {
    return (this.madeOps ??= [...this.histories.values()].filter((node) => node.kind === OP));
  }

  /** The ops that match each word of `query`, or that have all of it in a line of the trace or the input. */
  find(query) {
    const tests = (query.match(WORD) ?? []).map(makeTest), line = squeezed(query), start = line.slice(0, QUOTED);
    const hasLine = (op) => line.includes(" ") && (op.texts.includes(line) || op.sourceLine.includes(start));
    return this.ops.filter((op) => tests.every((test) => test(op)) || hasLine(op));
  }

  /** For a line of IR that `find` does not know: without the input's text, its op's name is all there is to go by. */
  findByName(query) {
    const line = squeezed(query), name = (line.includes(" : ") || line.endsWith("{")) && LINE.exec(line)?.[1];
    return name ? this.ops.filter((op) => !op.sourceLine && `.${op.name}`.endsWith(`.${name}`)) : [];
  }

  /** The ops that a record may be about, if it gives only their location and perhaps their name. */
  opsAt(location, name) {
    if (!location && !name) return [];
    const located = this.trace.locations.length > 0;
    return this.ops.filter((op) => (!located || op.location === location) && (name ? op.name === name : located));
  }

  /** Whether a change only completes an earlier one: a conversion erases what it has replaced when it commits. */
  isDeferred({ changes }, { step, action }) {
    const replaced = changes.findLast((change) => change.action === "replaced" || change.action === "restored");
    return action === "erased" && this.trace.steps[step].kind === "commit" && replaced?.action === "replaced";
  }

  /** The change that answers "what happened to this op?". */
  fateOf(op) {
    const last = op.changes.at(-1);
    return last && this.isDeferred(op, last) ? op.changes.findLast(({ action }) => action === "replaced") : last;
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
  ["nested", ["nested run", "What a pass that this one ran has changed. That has a run of its own"]],
  ["rollback", ["rollback", "The conversion took back steps that did not lead to legal IR"]],
  ["commit", ["commit", "The conversion now replaced the uses of what it had replaced, and resolved its casts"]],
]);
