// What all runs share: the tabs, the search and the keys.

const TABS = ["steps", "tree", "results"];
const MOVES = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity };

class Page {
  constructor(runs) {
    this.runs = runs;
    this.stepList = new List(byId("steps"));
    this.treeList = new List(byId("tree"));
    this.ir = new IrPane(byId("diff"), (node) => this.viewer.choose(node.id));
    this.results = new SearchView(this, runs);
    this.address = new Address(() => this.describe());
    for (const { trace, index, label } of runs) {
      const about = [plural(trace.steps.length, "step"), ...new Set(trace.findings.map((finding) => finding.code))];
      byId("run").add(new Option(`${trace.within ? "\u2003" : ""}${index + 1}. ${label} (${about.join(", ")})`));
    }
    byId("run").hidden = runs.length === 1;
    byId("label").hidden = runs.length > 1;
    byId("label").textContent = runs[0].label;
    this.listen();
    this.restore();
  }

  enter(run) {
    byId("run").selectedIndex = run.index;
    this.viewer = new Viewer(this, run);
  }

  /** Shows a run at its first finding, or else at its first step. */
  start(run) {
    this.enter(run);
    if (run.trace.findings.length) this.viewer.follow(run.trace.findings[0]);
    else this.showTab("steps");
  }

  /** After the last finding of a run comes the first of the next run that has one. */
  nextFinding() {
    const { run, trace, followed } = this.viewer, next = trace.findings[trace.findings.indexOf(followed) + 1];
    const others = [...this.runs.slice(run.index + 1), ...this.runs.slice(0, run.index + 1)];
    const onward = others.find((other) => other.trace.findings.length);
    if (!onward) return;
    this.address.jump();
    if (next) this.viewer.follow(next);
    else this.start(onward);
  }

  showTab(wanted, toChosen) {
    const offered = { steps: true, tree: this.viewer.trace.legalization.length > 0, results: this.results.query };
    this.tab = offered[wanted] ? wanted : "steps";
    byId("tabs").hidden = !offered.tree && !offered.results;
    byId("filter").hidden = this.tab === "results";
    if (byId("filter").hidden) byId("filter").value = "";
    document.querySelector("main").dataset.tab = this.tab;
    for (const name of TABS) {
      byId(name).hidden = name !== this.tab;
      byId(`${name}-tab`).hidden = !offered[name];
      byId(`${name}-tab`).setAttribute("aria-selected", name === this.tab);
    }
    this.viewer.refresh(toChosen);
  }

  search(query) {
    if (byId("search").value !== query) byId("search").value = query;
    this.results.search(query);
    this.showTab("results");
  }

  /** Goes to the step that last changed `op`, to all steps together if they changed what is in it, or to the input. */
  showOp(run, op) {
    if (run !== this.viewer.run) this.enter(run);
    this.viewer.choose(op.id);
    this.viewer.visit(run.fateOf(op)?.step ?? (op.stepsInside.length ? this.viewer.result : INPUT));
  }

  /** Goes to all the steps of a run together. */
  showRun(run) {
    this.enter(run);
    this.viewer.visit(this.viewer.result);
  }

  /** The view, as fields of the address. */
  describe() {
    const { run, position, result, chosen, group, legalization } = this.viewer, { results } = this;
    const index = results.results.indexOf(results.result);
    return {
      run: run.index + 1,
      step: position === INPUT ? "input" : position === result ? "result" : position,
      row: this.tab === "tree" ? legalization.row.index : "",
      op: chosen || "",
      tab: results.query && this.tab === "steps" ? this.tab : "",
      result: index < 0 ? "" : index,
      scroll: Math.round(byId("results").scrollTop) || "",
      search: results.query,
      filter: group,
      whole: byId("whole").checked ? 1 : "",
    };
  }

  /** Goes where the address says. What it lacks or has wrong is as on a fresh page. */
  restore() {
    const fields = this.address.read();
    const number = (name) => (/^\d+$/.test(fields.get(name)) ? Number(fields.get(name)) : undefined);
    const first = (test) => this.runs.find(({ trace }) => test(trace));
    const run =
      this.runs[number("run") - 1] ??
      first((trace) => trace.findings.some(({ severity }) => severity === "error")) ??
      first((trace) => trace.steps.length) ??
      this.runs[0];
    byId("whole").checked = fields.has("whole");
    this.results.search((byId("search").value = fields.get("search") ?? ""));
    if (!["step", "row", "op", "search", "filter"].some((name) => fields.has(name))) return this.start(run);

    this.enter(run);
    const { viewer } = this, step = fields.get("step"), row = number("row");
    byId("filter").value = fields.get("filter") ?? "";
    byId("filter").selectedIndex = Math.max(0, byId("filter").selectedIndex);
    viewer.group = byId("filter").value;
    if (step === "input" || step === "result") viewer.moveTo(step === "input" ? INPUT : viewer.result);
    else if (number("step") < viewer.result) viewer.moveTo(number("step"));
    viewer.choose(number("op"));
    const inTree = row < run.trace.legalization.length;
    if (inTree) viewer.legalization.open(row);
    this.showTab(inTree ? "tree" : fields.get("tab") === "steps" ? "steps" : "results", true);
    this.results.resume(number("result"), number("scroll") ?? 0);
  }

  focusList() {
    byId(this.tab).focus();
  }

  listen() {
    addEventListener("popstate", () => this.restore());
    byId("run").onchange = () => {
      this.address.jump();
      this.start(this.runs[byId("run").selectedIndex]);
    };
    // All that is typed in one go is one move.
    let isTyping = false;
    byId("search").onblur = () => (isTyping = false);
    addEventListener("popstate", () => (isTyping = false));
    byId("search").oninput = () => {
      if (!isTyping) this.address.jump();
      isTyping = true;
      this.search(byId("search").value);
    };
    byId("results").addEventListener("scroll", () => this.address.update());
    byId("filter").onchange = () => this.viewer.refresh();
    byId("whole").onchange = () => this.viewer.refresh(true);
    byId("close").onclick = () => this.viewer.choose(0);
    for (const name of TABS) byId(`${name}-tab`).onclick = () => this.showTab(name);
    document.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented) return;
      const act = this.actionFor(event);
      if (!act) return;
      act();
      event.preventDefault();
    });
    // After a choice with the mouse, the keys should go on stepping.
    for (const select of [byId("run"), byId("filter")]) {
      let byMouse = false;
      select.addEventListener("pointerdown", () => (byMouse = true));
      select.addEventListener("blur", () => (byMouse = false));
      select.addEventListener("change", () => byMouse && this.focusList());
    }
  }

  actionFor({ key, target }) {
    const { viewer, tab } = this, leave = () => this.focusList();
    if (target instanceof HTMLSelectElement) return { Enter: leave, Escape: leave }[key];
    if (target === byId("search")) {
      const next = () => {
        this.showTab("results");
        leave();
        this.results.advance(1);
      };
      return { Enter: next, ArrowDown: next, Escape: leave }[key];
    }
    if (target === this.ir.view) {
      if (key in MOVES) return () => this.ir.advance(MOVES[key]);
      if (key === "Enter" || key === " ") return () => this.ir.open();
      if (key === "ArrowLeft" || key === "ArrowRight") return undefined;
      if (key === "Escape") return leave;
    }
    // In a pane of text, these keys scroll.
    if (key in MOVES && target.closest("#history, #declines, #explanations, #subtitle")) return undefined;
    if (key in MOVES) return () => (tab === "results" ? this.results : viewer).advance(MOVES[key]);
    return {
      j: () => viewer.advance(1),
      k: () => viewer.advance(-1),
      f: () => this.nextFinding(),
      t: () => this.showTab(tab === "tree" ? "steps" : "tree"),
      w: () => byId("whole").click(),
      i: () => this.ir.view.focus(),
      p: () => (tab === "results" && this.showTab("steps"), byId("filter").focus()),
      "/": () => (byId("search").focus(), byId("search").select()),
      Escape: () => (viewer.choose(0), leave()),
      ArrowLeft: tab === "tree" && (() => viewer.legalization.setOpen(false)),
      ArrowRight: tab === "tree" && (() => viewer.legalization.setOpen(true)),
    }[key];
  }
}

function main() {
  const scripts = [...document.querySelectorAll('script[type="application/json"]')];
  if (!scripts.length) return showNotice("No driver was run, so there is nothing to show.");
  document.querySelector("main").hidden = byId("search").hidden = false;
  // A pass comes before those that it runs.
  const traces = scripts.map((script) => JSON.parse(script.textContent));
  if (traces.every((trace) => trace.order)) traces.sort((a, b) => a.order[0] - b.order[0]);
  new Page(traces.map((trace, index) => new Run(trace, index)));
}

main();
