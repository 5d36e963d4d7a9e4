// The page. A position is the number of a step, or INPUT before them, or their count for the result.

const INPUT = -1;
const KINDS = new Map([
  ["fold", ["fold", "The op's folder"]],
  ["dead-code", ["dead code", "The driver erased what was unused or unreachable"]],
  ["constants", ["constants", "The driver merged equal constants"]],
  ["driver", ["driver", "Changes without notice, such as hoisted constants and merged blocks"]],
]);

const stepList = new List(byId("steps"));
const diffList = new List(byId("diff"));
const declineList = new List(byId("declines"));

class Viewer {
  constructor(trace) {
    this.trace = trace;
    this.tree = new Tree(trace);
    this.result = trace.steps.length;
    this.declines = new Map();
    for (const decline of trace.declines) {
      if (!this.declines.has(decline.step)) this.declines.set(decline.step, []);
      this.declines.get(decline.step).push(decline);
    }
    this.showOverview();
    this.position = trace.findings.length ? this.positionOf(trace.findings[0]) : Math.min(0, this.result - 1);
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
    ].filter(Boolean);
    showNotice(
      missing.length && `This trace was cut off at its cap. It lacks ${missing.join("; ")}.`,
      undone && "The run failed and was atomic, so these steps were undone.",
    );

    byId("findings").replaceChildren(
      ...findings.map((finding) => {
        const link = element("button", finding.severity, element("b", "", finding.code));
        link.append(span("faint", ` · ${this.placeOf(finding)}`));
        link.onclick = () => this.jump(this.positionOf(finding));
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
      ...this.findingsAt(position).slice(0, 1).map((finding) => span(`flag ${finding.severity}`, "●")),
    );
    row.setAttribute("role", "option");
    row.setAttribute("aria-selected", position === this.position);
    row.onclick = () => this.select(position);
    return row;
  }

  endName(position) {
    return position === INPUT ? "Input" : this.trace.cut.steps ? "Cut off here" : "Result";
  }

  /** Goes to `position`, also if the filter hides it. */
  jump(position) {
    if (this.positions.includes(position)) return this.select(position);
    byId("filter").value = "";
    this.position = position;
    this.filter();
  }

  advance(distance) {
    const index = this.positions.indexOf(this.position) + distance;
    this.select(this.positions[Math.max(0, Math.min(index, this.positions.length - 1))]);
  }

  nextFinding() {
    const places = this.trace.findings.map((finding) => this.positionOf(finding)).sort((a, b) => a - b);
    if (places.length) this.jump(places.find((place) => place > this.position) ?? places[0]);
  }

  select(position) {
    this.position = position;
    stepList.reveal(this.positions.indexOf(position));
    this.showHeading();
    byId("explanations").replaceChildren(...this.findingsAt(position).map(explanation));
    this.showDeclines();
    const from = this.trace.steps[position] ? position : 0;
    const lines = this.tree.diff(from, Math.min(position + 1, this.result));
    showDiff(diffList, byId("whole").checked ? lines : foldUnchanged(lines));
  }

  showHeading() {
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
    byId("title").textContent = title;
    byId("subtitle").textContent = about.filter(Boolean).join(" · ");
  }

  /** With a filter, those of the steps that it hides are shown with the next step that it keeps. */
  showDeclines() {
    const rows = [];
    const previous = this.positions[this.positions.indexOf(this.position) - 1] ?? INPUT;
    for (let position = previous + 1; position <= this.position; position++) {
      for (const decline of this.declines.get(position) ?? []) {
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
  byId("whole").onchange = () => viewer.select(viewer.position);

  const moves = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity };
  const commands = { f: () => viewer.nextFinding(), w: () => byId("whole").click(), "/": () => byId("filter").focus() };
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target instanceof HTMLSelectElement) {
      if (event.key !== "Enter" && event.key !== "Escape") return;
      byId("steps").focus();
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
    select.addEventListener("change", () => byMouse && byId("steps").focus());
  }
}

main();
