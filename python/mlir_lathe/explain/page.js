// The page.

const KINDS = new Map([
  ["fold", ["fold", "The op's folder"]],
  ["dead-code", ["dead code", "The driver erased what was unused or unreachable"]],
  ["constants", ["constants", "The driver merged equal constants"]],
  ["driver", ["driver", "Changes without notice, such as hoisted constants and merged blocks"]],
  ["rollback", ["rollback", "The conversion took back steps that did not lead to legal IR"]],
  ["commit", ["commit", "The conversion now replaced the uses of what it had replaced, and resolved its casts"]],
]);

const stepList = new List(byId("steps"));
const treeList = new List(byId("tree"));
const diffList = new List(byId("diff"));
const declineList = new List(byId("declines"));

class Viewer {
  constructor(trace) {
    this.trace = trace;
    this.tree = new Tree(trace);
    this.result = trace.steps.length;
    this.declines = [];
    for (const decline of trace.declines) (this.declines[decline.step] ??= []).push(decline);
    this.showOverview();
    this.legalization = new LegalizationView(this, treeList);
    this.position = Math.min(0, this.result - 1);
    this.showTab(false);
    if (trace.findings.length) this.follow(trace.findings[0]);
  }

  showTab(inTree) {
    this.inTree = inTree && this.trace.legalization.length > 0;
    document.querySelector("main").classList.toggle("with-tree", this.inTree);
    byId("tabs").hidden = !this.trace.legalization.length;
    for (const [name, shown] of [["steps", !this.inTree], ["tree", this.inTree]]) {
      byId(name).hidden = !shown;
      byId(`${name}-tab`).setAttribute("aria-selected", shown);
    }
    this.filter();
  }

  /** Who made a step or declined. */
  actor(record) {
    if (record.pattern !== null) return this.trace.patterns[record.pattern].name;
    return KINDS.get(record.kind)?.[0] ?? record.kind;
  }

  /** Equal for the records that one choice of the filter keeps. */
  group(record) {
    return `${record.pattern === null ? "kind" : "pattern"} ${this.actor(record)}`;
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
        link.onclick = () => this.follow(finding);
        return link;
      }),
    );

    const groups = new Map();
    for (const record of [...steps, ...declines]) {
      const key = this.group(record);
      if (!groups.has(key)) groups.set(key, { name: this.actor(record), steps: 0 });
      groups.get(key).steps += "edits" in record;
    }
    byId("filter").replaceChildren(new Option("All patterns and steps", ""));
    for (const [key, group] of [...groups].sort((a, b) => b[1].steps - a[1].steps))
      byId("filter").add(new Option(`${group.name} (${plural(group.steps, "step")})`, key));
  }

  keeps(record) {
    return !this.chosen || this.group(record) === this.chosen;
  }

  filter() {
    this.chosen = byId("filter").value;
    if (this.inTree) return this.legalization.show();
    this.positions = [INPUT];
    this.trace.steps.forEach((step, number) => this.keeps(step) && this.positions.push(number));
    this.positions.push(this.result);
    stepList.show(this.positions, (position) => this.stepRow(position));
    this.select(this.positions.includes(this.position) ? this.position : this.positions[1]);
  }

  stepRow(position) {
    const step = this.trace.steps[position];
    const row = element(
      "div",
      "row",
      span("number", step ? position : ""),
      span(step?.pattern === null ? "who builtin" : "who", step ? this.actor(step) : this.endName(position)),
      span("what", step?.op ?? ""),
      ...flag(this.findingsAt(position)),
    );
    return selectable(row, "option", position === this.position, () => this.select(position));
  }

  endName(position) {
    return position === INPUT ? "Input" : this.trace.cut.steps ? "Cut off here" : "Result";
  }

  /** Goes to where `finding` belongs, also if the filter hides that. */
  follow(finding) {
    this.followed = finding;
    this.position = this.positionOf(finding);
    const step = this.trace.steps[this.position];
    if (finding.row !== null) this.legalization.open(finding.row);
    if (finding.row !== null || (step && !this.keeps(step))) byId("filter").value = "";
    this.showTab(finding.row !== null);
  }

  nextFinding() {
    const { findings } = this.trace;
    if (findings.length) this.follow(findings[(findings.indexOf(this.followed) + 1) % findings.length]);
  }

  advance(distance) {
    if (this.inTree) this.legalization.advance(distance);
    else this.select(neighbour(this.positions, this.position, distance));
  }

  select(position) {
    this.position = position;
    stepList.reveal(this.positions.indexOf(position));
    this.describe();
    this.showDeclines();
    this.showChange(position, this.findingsAt(position));
  }

  showChange(position, findings) {
    byId("explanations").replaceChildren(...findings.map(explanation));
    const from = this.trace.steps[position] ? position : 0;
    const lines = this.tree.diff(from, Math.min(position + 1, this.result));
    showDiff(diffList, byId("whole").checked ? lines : foldUnchanged(lines));
  }

  describe() {
    const step = this.trace.steps[this.position];
    let title = this.endName(this.position);
    let about = [this.position === INPUT ? "The IR before the run" : "All the steps together, against the input"];
    if (step) {
      title = `Step ${this.position}: ${this.actor(step)}${step.op && ` on ${step.op}`}`;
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
    declineList.show(rows, ({ decline, text }) => {
      const reason = span(decline.reason ? "reason" : "reason faint", decline.reason || "gave no reason");
      const row = element("div", "row", span("who", this.actor(decline)), reason, span("what", text));
      row.title = [decline.reason, text, decline.location].filter(Boolean).join("\n");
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

function main() {
  const traces = [...document.querySelectorAll('script[type="application/json"]')].map((script) =>
    JSON.parse(script.textContent),
  );
  if (!traces.length) return showNotice("No driver was run, so there is nothing to show.");
  document.querySelector("main").hidden = false;

  const runs = byId("run");
  runs.hidden = traces.length === 1;
  traces.forEach(({ input, steps, findings }, index) => {
    const root = input[0]?.[4].split(" {")[0] ?? "no ops";
    const about = [root, plural(steps.length, "step"), ...new Set(findings.map((finding) => finding.code))];
    runs.add(new Option(`Run ${index + 1}: ${about.join(", ")}`));
  });
  const failed = traces.findIndex(({ findings }) => findings.some(({ severity }) => severity === "error"));
  runs.selectedIndex = Math.max(0, failed);

  let viewer = new Viewer(traces[runs.selectedIndex]);
  runs.onchange = () => (viewer = new Viewer(traces[runs.selectedIndex]));
  byId("filter").onchange = () => viewer.filter();
  byId("whole").onchange = () => viewer.filter();
  byId("steps-tab").onclick = () => viewer.showTab(false);
  byId("tree-tab").onclick = () => viewer.showTab(true);

  const moves = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity };
  const commands = {
    f: () => viewer.nextFinding(),
    t: () => viewer.showTab(!viewer.inTree),
    w: () => byId("whole").click(),
    "/": () => byId("filter").focus(),
    ArrowLeft: () => viewer.inTree && viewer.legalization.setOpen(false),
    ArrowRight: () => viewer.inTree && viewer.legalization.setOpen(true),
  };
  const focusList = () => byId(viewer.inTree ? "tree" : "steps").focus();
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target instanceof HTMLSelectElement) {
      if (event.key !== "Enter" && event.key !== "Escape") return;
      focusList();
    } else if (event.key in moves) viewer.advance(moves[event.key]);
    else if (event.key in commands) commands[event.key]();
    else return;
    event.preventDefault();
  });
  // After a choice with the mouse, the keys should go on stepping.
  for (const select of [runs, byId("filter")]) {
    let byMouse = false;
    select.addEventListener("pointerdown", () => (byMouse = true));
    select.addEventListener("blur", () => (byMouse = false));
    select.addEventListener("change", () => byMouse && focusList());
  }
}

main();
