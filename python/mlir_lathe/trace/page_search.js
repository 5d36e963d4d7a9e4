// The runs and ops that a query has found, and the history of one op.

const RESULT_HEIGHT = 44;

/** A change of `op` in words, such as "erased in step 3 by fold". */
function changeInWords(run, op, change) {
  if (run.isDeferred(op, change)) return `taken out in step ${change.step}, at the conversion's end`;
  return `${change.action} in step ${change.step} by ${run.actor(run.trace.steps[change.step])}`;
}

function insideInWords(run, { stepsInside }) {
  const actors = new Set(stepsInside.map((step) => run.actor(run.trace.steps[step])));
  return `changed inside in ${plural(stepsInside.length, "step")} by ${[...actors].join(", ")}`;
}

function withoutChange({ trace }) {
  return trace.cut.steps || trace.cut.input ? "no change before the trace was cut off" : "not changed";
}

const hasChanged = (op) => op.changes.length > 0 || op.stepsInside.length > 0;
/** Equal for one function in all runs. */
const homeKey = ({ home }) => `${home.function} ${home.location}`;

class SearchView {
  /** A result has a `run`, and an `op` unless it is the run itself. */
  constructor(page, runs) {
    Object.assign(this, { page, runs, results: [], query: "" });
    /** A pass ends after those that it runs. */
    this.byEnd = runs.toSorted((a, b) => a.end - b.end);
    this.list = new List(byId("results"), RESULT_HEIGHT);
  }

  search(query) {
    this.query = query.trim();
    const words = this.query.match(WORD) ?? [];
    const runs = words.length ? this.findRuns(words) : [], ops = words.length ? this.findOps(words) : [];
    this.results = [...runs, ...ops];
    this.result = undefined;
    const counts = [runs.length && plural(runs.length, "run"), (ops.length || !runs.length) && plural(ops.length, "op")];
    byId("results-tab").textContent = `${counts.filter(Boolean).join(", ")} found`;
    byId("no-results").hidden = this.results.length > 0;
    byId("no-locations").hidden = this.runs.some((run) => run.trace.locations.length);
    this.list.view.scrollTop = 0;
    this.list.show(this.results, (result) => (result.op ? this.drawOp(result) : this.drawRun(result)));
  }

  /** The runs of a pass that a word is part of, if their labels have the other words. */
  findRuns(words) {
    const has = (text, word) => text.toLowerCase().includes(word.toLowerCase().replace(/^--/, ""));
    const fits = (run) => words.some((word) => has(run.pass, word)) && words.every((word) => has(run.label, word));
    return this.runs.filter(fits).map((run) => ({ run }));
  }

  /** Beside other words, the name of a pass confines the search to its runs. */
  findOps(words) {
    const passes = words.filter((word) => words.length > 1 && this.runs.some((run) => run.trace.pass === word));
    const runs = this.byEnd.filter((run) => !passes.length || passes.includes(run.trace.pass));
    const query = passes.length ? words.filter((word) => !passes.includes(word)).join(" ") : this.query;
    const gather = (find) => runs.flatMap((run) => find(run).map((op) => ({ run, op })));
    let found = gather((run) => run.find(query));
    if (!found.length) found = gather((run) => run.findByName(query));
    found = found.filter(({ op }) => !(op.erased && op.nestedStep !== undefined && !op.changes.length));

    // What stands on one line of the input is one op's way through the passes, and so is a function by its name.
    const lineOf = ({ op }) => op.location.replace(/:\d+$/, "");
    if (found.every((result) => lineOf(result) && lineOf(result) === lineOf(found[0]))) return found;
    const names = new Set(words.map((word) => unquoted(word.replace(/^@/, ""))));
    // Of the rest, most runs leave a given op alone.
    const rank = ({ op }) => (names.has(op.symbol) ? 0 : hasChanged(op) ? 1 : 2);
    return found.sort((a, b) => rank(a) - rank(b));
  }

  /** Whether `op` is in the IR after the last run that has its function. */
  survives(run, op) {
    this.lastRuns ??= new Map(this.byEnd.flatMap((each) => each.ops.map((op) => [homeKey(op), each])));
    const { cut, undone } = run.trace;
    if (cut.steps || cut.input || this.lastRuns.get(homeKey(op)) !== run) return false;
    return undone ? op.born === INPUT : !op.erased;
  }

  drawRun(result) {
    const { trace, index, label } = result.run;
    const about = [`run ${index + 1}`, trace.steps.length ? plural(trace.steps.length, "step") : withoutChange(result.run)];
    return this.row(result, [span("who", label)], [about.join(" · ")]);
  }

  drawOp(result) {
    const { run, op } = result, last = run.fateOf(op);
    const inRun = this.runs.length > 1 && `run ${run.index + 1}, ${run.pass || run.label}`;
    const place = [op.sourceNames, op.location && `line ${op.location.split(":").at(-2)}`].filter(Boolean).join(", ");
    let fate = withoutChange(run);
    if (last) fate = span(last.action, changeInWords(run, op, last));
    else if (op.stepsInside.length) fate = span("modified", insideInWords(run, op));
    else if (op.nestedStep !== undefined) fate = "changed only by a nested run";
    const alive = this.survives(run, op) ? [span("alive", "alive at the end")] : [];
    const row = this.row(
      result,
      [span("code", ...highlight(op.text)), ...alive, span("faint", place)],
      [inRun ? `${inRun} · ` : "", fate, op.function ? ` · @${op.function}` : ""],
    );
    row.title = [op.text, row.lastChild.textContent, op.location].join("\n");
    return row;
  }

  row(result, first, second) {
    const row = element("div", "row result", element("div", "first", ...first), element("div", "faint", ...second));
    return selectable(row, "option", result === this.result, () => this.select(result));
  }

  advance(distance) {
    if (this.results.length) this.select(neighbour(this.results, this.result, distance));
  }

  select(result) {
    this.page.address.jump();
    this.result = result;
    this.list.reveal(this.results.indexOf(result));
    if (result.op) this.page.showOp(result.run, result.op);
    else this.page.showRun(result.run);
  }

  /** Marks a result without going to it, and scrolls the list, which must be visible. */
  resume(index, scrollTop) {
    this.result = this.results[index];
    this.list.view.scrollTop = scrollTop;
    this.list.draw();
  }
}

/** Lists what happened to the op or block `node`. `go` gets a position, and `search` a query. */
function showHistory(run, node, { go, search }) {
  const link = (label, query) => {
    const made = button("link", label, () => search(query));
    made.title = `Search all runs for ${query}`;
    return made;
  };
  const quoted = (text) => (/\s/.test(text) ? `"${text}"` : text);
  const file = node.location.replace(/:\d+:\d+$/, "");
  byId("history-title").replaceChildren(
    element("b", "", `History of ${node.name ?? node.text.split(/[(:]/)[0]}`),
    ...(node.function ? ["in", link(`@${node.function}`, `@${quoted(node.function)}`)] : []),
    ...(file ? ["at", link(node.location.replace(/.*\//, ""), quoted(file) + node.location.slice(file.length))] : []),
    ...(node.sourceNames ? [span("faint", `(${node.sourceNames} in that file)`)] : []),
  );

  const own = new Set(node.changes.map((change) => change.step));
  const nested = { step: node.nestedStep, action: "inside", words: "changed by a nested run", code: "" };
  const entries = [
    ...(node.born === INPUT ? [{ step: INPUT, words: "in the input", code: node.text }] : []),
    ...node.declines.map((decline) => ({
      step: decline.step,
      action: "declined",
      words: `${run.actor(decline)} declined`,
      reason: decline.reason || "gave no reason",
    })),
    ...node.changes.map((change) => ({
      ...change,
      words: changeInWords(run, node, change),
      code: change.action === "replaced" ? change.text && `with ${change.text}` : change.text,
    })),
    ...node.stepsInside.filter((step) => !own.has(step)).map((step) => ({
      step,
      action: "inside",
      words: `changed inside in step ${step} by ${run.actor(run.trace.steps[step])}`,
      code: run.trace.steps[step].op,
    })),
    ...(node.nestedStep === undefined ? [] : [nested]),
  ].sort((a, b) => a.step - b.step);
  showPaged(byId("changes"), entries, ({ step, action, words, code, reason }) => {
    const detail = reason ? span("reason", reason) : span("code", code);
    const row = button("entry", [span(`deed ${action ?? ""}`, words), detail], () => go(step));
    if (!reason) row.dataset.step = step;
    return row;
  });
  if (!hasChanged(node) && node.nestedStep === undefined) byId("changes").append(element("div", "entry faint", withoutChange(run)));
}
