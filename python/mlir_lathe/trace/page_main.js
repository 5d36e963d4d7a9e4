// What all runs share: the tabs, the search, the keys and the address.

const TABS = ["steps", "tree", "results"];
const MOVES = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20, End: Infinity, Home: -Infinity };
// Browsers refuse to change the address as often as a key repeats.
const ADDRESS_DELAY = 120;

class Page {
  constructor(runs) {
    this.runs = runs;
    this.stepList = new List(byId("steps"));
    this.treeList = new List(byId("tree"));
    this.ir = new IrPane(byId("diff"), (node) => this.viewer.choose(node.id));
    this.results = new SearchView(runs, (run, op) => this.showOp(run, op));
    for (const { trace, index, label } of runs) {
      const about = [plural(trace.steps.length, "step"), ...new Set(trace.findings.map((finding) => finding.code))];
      byId("run").add(new Option(`${index + 1}. ${label} (${about.join(", ")})`));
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
    if (run.trace.findings.length) this.viewer.nextFinding();
    else this.showTab("steps");
  }

  showTab(wanted, toChosen) {
    const offered = { steps: true, tree: this.viewer.trace.legalization.length > 0, results: this.results.query };
    this.tab = offered[wanted] ? wanted : "steps";
    byId("tabs").hidden = !offered.tree && !offered.results;
    byId("filter").hidden = this.tab === "results";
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

  /** Goes to the step that last changed `op`, or else to the input. */
  showOp(run, op) {
    if (run !== this.viewer.run) this.enter(run);
    this.viewer.choose(op.id);
    this.viewer.visit(run.fateOf(op)?.step ?? INPUT);
  }

  /** Puts the position in the address. The browser's Back takes back a move that has `jumped`. */
  remember({ jumped = false } = {}) {
    if (location.protocol === "about:") return; // A notebook's frame has no address.
    this.jumped ||= jumped;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      const { run, position, result, chosen, group, legalization } = this.viewer;
      const fields = {
        run: run.index + 1,
        step: position === INPUT ? "input" : position === result ? "result" : position,
        row: this.tab === "tree" ? legalization.row.index : "",
        op: chosen || "",
        search: this.results.query,
        filter: group,
        whole: byId("whole").checked ? 1 : "",
      };
      const address = `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== ""))}`;
      if (address !== location.hash) history[this.jumped ? "pushState" : "replaceState"](null, "", address);
      this.jumped = false;
    }, ADDRESS_DELAY);
  }

  /** Goes where the address says. What it lacks or has wrong is as on a fresh page. */
  restore() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const number = (name) => (/^\d+$/.test(fields.get(name)) ? Number(fields.get(name)) : undefined);
    const first = (test) => this.runs.find(({ trace }) => test(trace));
    const run =
      this.runs[number("run") - 1] ??
      first((trace) => trace.findings.some(({ severity }) => severity === "error")) ??
      first((trace) => trace.steps.length) ??
      this.runs[0];
    this.jumped = false;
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
    this.showTab(inTree ? "tree" : "results", true);
  }

  focusList() {
    byId(this.tab).focus();
  }

  listen() {
    addEventListener("popstate", () => this.restore());
    byId("run").onchange = () => {
      this.start(this.runs[byId("run").selectedIndex]);
      this.remember({ jumped: true });
    };
    byId("search").oninput = () => this.search(byId("search").value);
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
      f: () => viewer.nextFinding(),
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
  new Page(scripts.map((script, index) => new Run(JSON.parse(script.textContent), index)));
}

main();
