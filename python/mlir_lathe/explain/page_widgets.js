// Small pieces of the page. Strings only ever become text nodes.

const ROW_HEIGHT = 22;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", className, ...children);
const byId = (id) => document.getElementById(id);
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A dot for a row that has findings. */
const flag = (findings) => findings.slice(0, 1).map((finding) => span(`flag ${finding.severity}`, "●"));

function selectable(row, role, selected, select) {
  row.setAttribute("role", role);
  row.setAttribute("aria-selected", selected);
  row.onclick = select;
  return row;
}

function showHeading(title, ...about) {
  byId("title").textContent = title;
  byId("subtitle").textContent = about.filter(Boolean).join(" · ");
}

/** The item that is `distance` from `item`, or else the first or last. */
const neighbour = (items, item, distance) =>
  items[Math.max(0, Math.min(items.indexOf(item) + distance, items.length - 1))];

/** A list of any length, of which only the rows in view are in the document. */
class List {
  constructor(view) {
    this.view = view;
    this.spacer = element("div");
    this.rows = element("div", "rows");
    this.items = [];
    view.append(this.rows, this.spacer);
    view.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(view);
  }

  show(items, makeRow) {
    Object.assign(this, { items, makeRow });
    this.spacer.style.height = `${items.length * ROW_HEIGHT}px`;
    this.rows.replaceChildren();
    this.rows.style.top = "0";
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.view.scrollTop / ROW_HEIGHT) - 10);
    const visible = this.items.slice(first, first + Math.ceil(this.view.clientHeight / ROW_HEIGHT) + 20);
    this.rows.style.top = `${first * ROW_HEIGHT}px`;
    this.rows.replaceChildren(...visible.map((item) => this.makeRow(item)));
  }

  /** Scrolls as little as it takes to show the rows from `first` to `last`, or else the first of them. */
  reveal(first, last = first) {
    const { scrollTop, clientHeight } = this.view;
    this.view.scrollTop = Math.min(first * ROW_HEIGHT, Math.max(scrollTop, (last + 1) * ROW_HEIGHT - clientHeight));
    this.draw();
  }
}

const TOKEN = /"[^"]*"?|[%^@]?[\w.$#-]+|\s+|[^]/g;

/** Colours a line of IR, and marks where it differs from `other`. */
function highlight(text, other) {
  const tokens = text.match(TOKEN) ?? [];
  const name = /^[\^}]/.test(text) ? -1 : text.startsWith("%") ? tokens.indexOf("=") + 2 : 0;
  let nesting = 0, inTypes = false;
  const parts = tokens.map((token, index) => {
    nesting += (token === "{") - (token === "}");
    inTypes ||= !nesting && token === ":" && tokens[index - 1] === " ";
    if (index === name) return span("op", token);
    if (/^[%^@]/.test(token)) return span("value", token);
    return inTypes && !nesting && token !== ":" ? span("type", token) : token;
  });
  if (!other) return parts;

  const others = other.match(TOKEN);
  if (others.length === tokens.length)
    return parts.map((part, index) => (tokens[index] === others[index] ? part : element("mark", "", part)));
  const shorter = Math.min(tokens.length, others.length);
  let head = 0, tail = 0;
  while (head < shorter && tokens[head] === others[head]) head++;
  while (head + tail < shorter && tokens.at(-1 - tail) === others.at(-1 - tail)) tail++;
  const end = parts.length - tail;
  return [...parts.slice(0, head), element("mark", "", ...parts.slice(head, end)), ...parts.slice(end)];
}

const CONTEXT = 4, SHORT_IR = 60;

/** Puts each long stretch of unchanged lines into a `{ gap }`. The ops around a change stay in view. */
function foldUnchanged(lines) {
  if (lines.length <= SHORT_IR || !lines.some((line) => line.change)) return lines;
  const shown = new Uint8Array(lines.length);
  for (let index = lines.length - 1, depth = 0; index >= 0; index--) {
    const line = lines[index];
    if (line.change) {
      shown.fill(1, Math.max(0, index - CONTEXT), index + CONTEXT + 1);
      depth = Math.max(depth, line.depth);
    }
    if (line.node.kind === OP && line.depth < depth) {
      shown[index] = 1;
      depth = line.depth;
    }
  }
  const folded = [];
  for (let index = 0; index < lines.length; ) {
    const next = shown.indexOf(1, index);
    const end = next < 0 ? lines.length : next;
    folded.push(end > index + 1 ? { gap: lines.slice(index, end) } : lines[index]);
    index = Math.max(end, index + 1);
  }
  return folded;
}

/** Shows the lines of a diff in `list`, scrolled to the first change. */
function showDiff(list, lines) {
  const makeRow = (line) => {
    if (line.gap) {
      const row = element("div", "row gap", `⋯ ${plural(line.gap.length, "unchanged line")}`);
      row.onclick = () => list.show(list.items.flatMap((item) => (item === line ? line.gap : item)), makeRow);
      return row;
    }
    const text = span("", "  ".repeat(line.depth), ...highlight(line.text, line.other));
    return element("div", `row ${line.change ?? ""} ${line.moved ? "moved" : ""}`, text);
  };
  list.show(lines, makeRow);
  const first = lines.findIndex((line) => line.change);
  if (first >= 0) list.reveal(Math.max(0, first - CONTEXT), lines.findLastIndex((line) => line.change) + 1);
}
