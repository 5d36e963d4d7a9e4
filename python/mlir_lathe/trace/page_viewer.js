// One run, at one of its steps or at a row of its legalization tree.

class Viewer {
  /** `page` holds what all runs share. Nothing is shown of the run before `refresh`. */
  constructor(page, run) {
    Object.assign(this, { page, run, trace: run.trace, tree: new Tree(run.trace) });
    this.result = this.trace.steps.length;
    this.declines = [];
    for (const decline of this.trace.declines) (this.declines[decline.step] ??= []).push(decline);
    this.showOverview();
    this.legalization = new LegalizationView(this, page.treeList);
    this.position = Math.min(0, this.result - 1);
    /** The node whose history is shown, or 0. */
    this.chosen = 0;
  }

  /** Makes of `move` one that the browser's Back takes back. */
  jumping(move) {
    return (goal) => {
      this.page.address.jump();
      move(goal);
    };
  }

  /** Equal for the records that one choice of the filter keeps. */
  groupOf(record) {
    return `${record.pattern === null ? "kind" : "pattern"} ${this.run.actor(record)}`;
  }

  positionOf(finding) {
    return this.trace.steps[finding.step] ? finding.step : this.result;
  }

  findingsAt(position) {
    return this.trace.findings.filter((finding) => this.positionOf(finding) === position);
  }

  /** Where a finding belongs, in words. */
  placeOf(finding) {
    if (finding.row !== null) return this.trace.legalization[finding.row].name;
    if (finding.step === null) return "the whole run";
    return `step ${finding.step}${this.trace.steps[finding.step] ? "" : ", which was cut off"}`;
  }

  showOverview() {
    const { steps, declines, findings, cut, undone } = this.trace;
    byId("summary").textContent = [
      plural(steps.length + cut.steps, "step"),
      plural(declines.length + cut.declines, "decline"),
      plural(findings.length, "finding"),
    ].join(" · ");

    const missing = [
      cut.input && "the rest of the input, and so all changes to it",
      cut.steps && `the last ${plural(cut.steps, "step")}`,
      cut.declines && `the last ${plural(cut.declines, "decline")}`,
      cut.legalization && `the legalization of ${plural(cut.legalization, "op")}`,
    ].filter(Boolean);
    showNotice(
      missing.length && `This trace was cut off at its cap. It lacks ${missing.join("; ")}.`,
      undone && "The run failed, and left the IR as it was.",
    );

    byId("findings").replaceChildren(
      ...findings.map((finding) => {
        const link = element("button", finding.severity, element("b", "", finding.code));
        link.append(span("faint", ` · ${this.placeOf(finding)}`));
        link.onclick = this.jumping(() => this.follow(finding));
        return link;
      }),
    );

    const groups = new Map();
    for (const record of [...steps, ...declines]) {
      const key = this.groupOf(record);
      if (!groups.has(key)) groups.set(key, { name: this.run.actor(record), steps: 0 });
      groups.get(key).steps += "edits" in record;
    }
    byId("filter").replaceChildren(new Option("All patterns and steps", ""));
    for (const [key, group] of [...groups].sort((a, b) => b[1].steps - a[1].steps))
      byId("filter").add(new Option(`${group.name} (${plural(group.steps, "step")})`, key));
  }

  keeps(record) {
    return !this.group || this.groupOf(record) === this.group;
  }

  /** With `toChosen`, the IR pane goes to the chosen op rather than to the one that the step began at. */
  refresh(toChosen = false) {
    this.group = byId("filter").value;
    this.toChosen = toChosen;
    byId("history").hidden = !this.chosen;
    if (this.page.tab === "tree") return this.legalization.show();
    this.positions = [INPUT];
    this.trace.steps.forEach((step, number) => this.keeps(step) && this.positions.push(number));
    this.positions.push(this.result);
    this.page.stepList.show(this.positions, (position) => this.stepRow(position));
    this.select(this.positions.includes(this.position) ? this.position : this.positions[1]);
  }

  stepRow(position) {
    const step = this.trace.steps[position];
    const row = element(
      "div",
      "row",
      span("number", step ? position : ""),
      span(step?.pattern === null ? "who builtin" : "who", step ? this.run.actor(step) : this.endName(position)),
      span("what", step?.op ?? ""),
      ...flag(this.findingsAt(position)),
    );
    return selectable(row, "option", position === this.position, () => this.select(position));
  }

  endName(position) {
    return position === INPUT ? "Input" : this.trace.cut.steps ? "Cut off here" : "Result";
  }

  /** Also if the filter hides the step. */
  moveTo(position) {
    this.position = position;
    const step = this.trace.steps[position];
    if (step && !this.keeps(step)) byId("filter").value = "";
  }

  follow(finding) {
    this.followed = finding;
    this.moveTo(this.positionOf(finding));
    if (finding.row !== null) {
      this.legalization.open(finding.row);
      byId("filter").value = "";
    }
    this.page.showTab(finding.row === null ? "steps" : "tree");
  }

  advance(distance) {
    if (this.page.tab === "tree") this.legalization.advance(distance);
    else this.select(neighbour(this.positions, this.position, distance));
  }

  /** Lists the history of the node `id`, or of none. */
  choose(id) {
    const node = id && this.run.histories.get(id);
    this.chosen = node ? id : 0;
    byId("history").hidden = !node;
    const go = this.jumping((step) => this.visit(step)), search = this.jumping((text) => this.page.search(text));
    if (node) showHistory(this.run, node, { go, search });
    this.page.ir.markChosen(this.chosen);
    this.markHistory();
    this.page.address.update();
  }

  /** Shows the chosen op at a position. */
  visit(position) {
    this.moveTo(position);
    this.page.showTab(this.page.tab === "tree" ? "steps" : this.page.tab, true);
  }

  markHistory() {
    for (const row of byId("changes").children)
      row.setAttribute("aria-current", row.dataset.step === String(this.position));
  }

  select(position) {
    this.position = position;
    this.page.stepList.reveal(this.positions.indexOf(position));
    this.describe();
    this.showDeclines();
    const findings = this.findingsAt(position);
    this.showChange(findings, this.subjects(findings));
  }

  /** The ops that a finding here is about, or else the one that the step began at. */
  subjects(findings) {
    const step = this.trace.steps[this.position];
    const finding = findings.includes(this.followed) ? this.followed : findings[0];
    const blamed = finding ? this.run.opsAt(finding.location) : [];
    if (blamed.length && finding.location !== step?.location) return blamed.map((op) => op.id);
    return step?.node ? [step.node] : [];
  }

  showChange(findings, subjects) {
    byId("explanations").replaceChildren(...findings.map(explanation));
    const from = this.trace.steps[this.position] ? this.position : 0;
    const lines = this.tree.diff(from, Math.min(this.position + 1, this.result));
    const { chosen, toChosen } = this;
    this.page.ir.show(lines, { subjects: new Set(subjects), chosen, toChosen, whole: byId("whole").checked });
    this.toChosen = false;
    this.markHistory();
    this.page.address.update();
  }

  describe() {
    const step = this.trace.steps[this.position];
    let title = this.endName(this.position);
    let about = [this.position === INPUT ? "The IR before the run" : "All the steps together, against the input"];
    if (step) {
      title = `Step ${this.position}: ${this.run.actor(step)}${step.op && ` on ${step.op}`}`;
      const source = this.trace.patterns[step.pattern]?.source;
      about = [
        step.pattern === null ? KINDS.get(step.kind)?.[1] : source ? `Pattern at ${source}` : "One of MLIR's patterns",
        step.location && `op at ${step.location}`,
        !step.edits.length && !this.trace.cut.input && "no visible change",
      ];
    }
    showHeading(title, ...about);
  }

  /** With a filter, those of the steps that it hides are shown with the next step that it keeps. */
  showDeclines() {
    const rows = [];
    const previous = this.positions[this.positions.indexOf(this.position) - 1] ?? INPUT;
    for (let position = previous + 1; position <= this.position; position++) {
      for (const decline of this.declines[position] ?? []) {
        if (!this.keeps(decline)) continue;
        this.tree.seek(position);
        rows.push({ decline, text: this.tree.nodes[decline.node]?.text ?? decline.op });
      }
    }
    const since = previous === INPUT ? "the start" : `step ${previous}`;
    byId("declined").hidden = !rows.length;
    byId("declined").firstElementChild.textContent = `${plural(rows.length, "decline")} since ${since}`;
    showPaged(byId("declines"), rows, ({ decline, text }) => {
      const reason = span(decline.reason ? "reason" : "reason faint", decline.reason || "gave no reason");
      const parts = [span("deed who", this.run.actor(decline)), reason, span("code faint", text)];
      const row = button("entry", parts, () => {
        this.choose(decline.node);
        this.refresh(true);
      });
      row.title = decline.location;
      return row;
    });
  }
}

function explanation(finding) {
  const end = finding.text.indexOf(":");
  return element("pre", finding.severity, element("b", "", finding.text.slice(0, end)), finding.text.slice(end));
}

function showNotice(...sentences) {
  byId("notice").textContent = sentences.filter(Boolean).join(" ");
  byId("notice").hidden = !byId("notice").textContent;
}
