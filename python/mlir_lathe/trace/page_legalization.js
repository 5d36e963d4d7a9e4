// The legalization tree of a conversion. Its rows come parents first, each with its depth.

const RESULTS = new Map([
  ["legal", ["good", "✓", "is legal"]],
  ["legalized", ["good", "✓", "was legalized"]],
  ["failed", ["error", "✗", "could not be legalized"]],
  ["applied", ["good", "→", "applied"]],
  ["declined", ["faint", "–", "declined"]],
  ["rolled-back", ["warning", "↩", "was rolled back"]],
  ["left-root", ["warning", "↩", "left its root in place, and was rolled back"]],
]);
const LEGALITIES = new Map([
  ["illegal", "illegal"],
  ["dynamically-illegal", "rejected by the target's predicate"],
  ["unknown", "unknown to the target"],
]);
const SMALL_TREE = 200;

class LegalizationView {
  constructor(viewer, list) {
    Object.assign(this, { viewer, list });
    const path = [];
    // Next to a failure, what went well is in the way.
    const calm = !viewer.trace.findings.length && viewer.trace.legalization.length <= SMALL_TREE;
    this.rows = viewer.trace.legalization.map((fields, index) => {
      const row = { ...fields, index, parent: path[fields.depth - 1], groups: new Set() };
      path[row.depth] = row;
      if (row.parent) row.parent.hasChildren = true;
      if (row.parent) row.parent.firstStep ??= row.step;
      if (row.kind !== "op") path[0].groups.add(`${row.kind === "pattern" ? "pattern" : "kind"} ${row.name}`);
      row.open = calm || row.result !== "legalized";
      return row;
    });
    this.row = this.rows[0];
  }

  open(index) {
    this.row = this.rows[index];
    for (let row = this.row.parent; row; row = row.parent) row.open = true;
    this.row.open = true;
  }

  show() {
    const { group } = this.viewer;
    const visible = this.rows.filter((row) => {
      row.visible = row.parent ? row.parent.visible && row.parent.open : !group || row.groups.has(group);
      return row.visible;
    });
    this.list.show(visible, (row) => this.draw(row));
    if (visible.length) this.select(this.row.visible ? this.row : visible[0]);
  }

  advance(distance) {
    if (this.list.items.length) this.select(neighbour(this.list.items, this.row, distance));
  }

  /** Closing what is closed goes up instead. */
  setOpen(open) {
    if (!open && !(this.row.hasChildren && this.row.open)) this.row = this.row.parent ?? this.row;
    else this.row.open = open;
    this.show();
  }

  findingsAt(row) {
    return this.viewer.trace.findings.filter((finding) => this.rows[finding.row] === row);
  }

  detail(row) {
    if (row.kind !== "op") return row.detail;
    return row.result === "failed" ? (LEGALITIES.get(row.detail) ?? "") : "";
  }

  draw(row) {
    const [tone, sign, verb] = RESULTS.get(row.result) ?? ["faint", "", row.result];
    const twisty = span("twisty", row.hasChildren ? (row.open ? "▾" : "▸") : "");
    twisty.style.marginLeft = `${row.depth * 12}px`;
    twisty.onclick = () => {
      this.row = row;
      if (row.hasChildren) this.setOpen(!row.open);
    };
    const made = element(
      "div",
      "row",
      twisty,
      span(tone === "faint" ? tone : `flag ${tone}`, sign),
      span(row.kind === "op" ? "who op" : "who attempt", row.name),
      span("what", this.detail(row) || (row.kind === "op" ? "" : verb)),
      ...flag(this.findingsAt(row)),
    );
    if (row.hasChildren) made.setAttribute("aria-expanded", row.open);
    made.setAttribute("aria-level", row.depth + 1);
    return selectable(made, "treeitem", row === this.row, () => this.select(row));
  }

  /** Shows the step of an attempt, and for an op the step that made it. */
  select(row) {
    this.row = row;
    this.list.reveal(this.list.items.indexOf(row));
    let maker = row;
    while (maker && maker.step === null) maker = maker.parent;
    const kept = maker && this.viewer.trace.steps[maker.step];
    const shown = kept ? `step ${maker.step}` : maker ? `the input, as step ${maker.step} was cut off` : "the input";
    const verb = RESULTS.get(row.result)?.[2] ?? row.result;
    const subjects = row.kind !== "op" && kept?.node && maker === row ? [kept.node] : this.subjects(row);
    const doubt = subjects.length > 1 && `one of the ${subjects.length.toLocaleString("en")} marked ops`;
    showHeading(`${row.name} ${verb}`, this.detail(row), row.location, `showing ${shown}`, doubt);
    byId("declined").hidden = true;
    this.viewer.position = kept ? maker.step : INPUT;
    this.viewer.showChange(this.findingsAt(row), subjects);
  }

  /** The nodes that the op of a row may be. A row has only its name and location, unless a step began at it. */
  subjects(row) {
    const op = row.kind === "op" ? row : row.parent;
    if (!op) return [];
    const { run, trace } = this.viewer;
    if (trace.steps[op.firstStep]?.node) return [trace.steps[op.firstStep].node];
    const alike = run.opsAt(op.location, op.name), step = op.parent?.step ?? INPUT;
    const touched = alike.filter((node) => node.born === step || node.changes.some((change) => change.step === step));
    return (touched.length ? touched : alike).map((node) => node.id);
  }
}
