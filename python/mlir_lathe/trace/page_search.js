// The ops that a query has found in all runs, and the history of one op.

const RESULT_HEIGHT = 44;

/** A change in words, such as "erased in step 3 by fold". */
const changeInWords = (run, { step, action }) => `${action} in step ${step} by ${run.actor(run.trace.steps[step])}`;

function withoutChange({ trace }) {
  return trace.cut.steps || trace.cut.input ? "no change before the trace was cut off" : "not changed";
}

class SearchView {
  /** `go` gets the run and the op of a result. */
  constructor(runs, go) {
    Object.assign(this, { runs, go, results: [], query: "" });
    this.list = new List(byId("results"), RESULT_HEIGHT);
  }

  search(query) {
    this.query = query.trim();
    this.results = this.query ? this.runs.flatMap((run) => run.find(query).map((op) => ({ run, op }))) : [];
    // In a pipeline, most runs leave a given op alone.
    this.results.sort((a, b) => !a.op.changes.length - !b.op.changes.length);
    this.result = undefined;
    byId("results-tab").textContent = `${plural(this.results.length, "op")} found`;
    byId("no-results").hidden = this.results.length > 0;
    byId("no-locations").hidden = this.runs.some((run) => run.trace.locations.length);
    this.list.view.scrollTop = 0;
    this.list.show(this.results, (result) => this.draw(result));
  }

  draw(result) {
    const { run, op } = result, last = run.fateOf(op);
    const inRun = this.runs.length > 1 && `run ${run.index + 1}, ${run.trace.pass ?? run.label}`;
    const about = [inRun, op.function && `@${op.function}`].filter(Boolean);
    const place = [op.sourceNames, op.location && `line ${op.location.split(":").at(-2)}`].filter(Boolean).join(", ");
    const fate = last ? span(last.action, changeInWords(run, last)) : withoutChange(run);
    const row = element(
      "div",
      "row result",
      element("div", "first", span("code", ...highlight(op.text)), span("faint", place)),
      element("div", "faint", fate, ...about.map((part) => ` · ${part}`)),
    );
    row.title = [op.text, row.lastChild.textContent, op.location].join("\n");
    return selectable(row, "option", result === this.result, () => this.select(result));
  }

  advance(distance) {
    if (this.results.length) this.select(neighbour(this.results, this.result, distance));
  }

  select(result) {
    this.result = result;
    this.list.reveal(this.results.indexOf(result));
    this.go(result.run, result.op);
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
      words: changeInWords(run, change),
      code: change.action === "replaced" ? `with ${change.text || "nothing"}` : change.text,
    })),
  ].sort((a, b) => a.step - b.step);
  showPaged(byId("changes"), entries, ({ step, action, words, code, reason }) => {
    const detail = reason ? span("reason", reason) : span("code", code);
    const row = button("entry", [span(`deed ${action ?? ""}`, words), detail], () => go(step));
    if (!reason) row.dataset.step = step;
    return row;
  });
  if (!node.changes.length) byId("changes").append(element("div", "entry faint", withoutChange(run)));
}
