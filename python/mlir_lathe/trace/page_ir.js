// The pane that shows the IR, or the difference between two states of it.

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

/** Puts each long stretch of lines that are neither changed nor `wanted` into a `{ gap }`, but for the ops around. */
function foldUnchanged(lines, wanted) {
  if (lines.length <= SHORT_IR || !lines.some((line) => line.change)) return lines;
  const shown = new Uint8Array(lines.length);
  for (let index = lines.length - 1, depth = 0; index >= 0; index--) {
    const line = lines[index];
    if (line.change || wanted(line)) {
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

const CHUNK_LINES = 40;
/** Two characters, in pixels. */
const INDENT_WIDTH = 15;

const plainText = (line) =>
  line.gap ? `⋯ ${plural(line.gap.length, "unchanged line")}` : "  ".repeat(line.depth) + line.text;

/**
 * All the text is in the document, so that a selection can span any of it. It lies in chunks, each of which is
 * plain text until it first comes into view, and rows from then on.
 */
class IrPane {
  /** `choose` gets the node of a line that was clicked. */
  constructor(view, choose) {
    Object.assign(this, { view, choose, lines: [], chunks: [], rows: new Map() });
    view.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(view);
  }

  /** Marks the nodes whose ids are among `subjects` or are `chosen`, and goes to them or to the changes. */
  show(lines, { subjects, chosen, whole, toChosen }) {
    Object.assign(this, { subjects, chosen });
    const isChosen = (line) => line.node?.id === chosen, isSubject = (line) => subjects.has(line.node?.id);
    this.fill(whole ? lines : foldUnchanged(lines, (line) => isChosen(line) || isSubject(line)));

    const first = this.lines.findIndex((line) => line.change);
    const last = this.lines.findLastIndex((line) => line.change);
    if (first >= 0) scrollToRows(this.view, Math.max(0, first - CONTEXT), last + 1);
    const goals = [toChosen ? this.lines.findIndex(isChosen) : -1, this.lines.findIndex(isSubject), first, 0];
    this.cursor = goals.find((index) => index >= 0);
    const margin = Math.min(CONTEXT, Math.floor(this.view.clientHeight / ROW_HEIGHT / 3));
    scrollToRows(this.view, Math.max(0, this.cursor - margin), this.cursor + margin);
    this.draw();
    // The indentation of an op in deep regions may fill a narrow pane.
    const indentation = (this.lines[this.cursor]?.depth ?? 0) * INDENT_WIDTH;
    this.view.scrollLeft = Math.max(0, indentation - this.view.clientWidth / 5);
  }

  fill(lines) {
    this.lines = lines;
    this.chunks = [];
    this.rows.clear();
    const texts = lines.map(plainText), sheet = element("div", "sheet");
    for (let start = 0; start < lines.length; start += CHUNK_LINES) {
      const part = texts.slice(start, start + CHUNK_LINES), chunk = element("div", "chunk plain", part.join("\n"));
      chunk.style.height = `${part.length * ROW_HEIGHT}px`;
      this.chunks.push(sheet.appendChild(chunk));
    }
    sheet.style.setProperty("--columns", texts.reduce((most, text) => Math.max(most, text.length), 0));
    const { scrollTop } = this.view;
    this.view.replaceChildren(sheet);
    this.view.scrollTop = scrollTop;
  }

  draw() {
    const { scrollTop, clientHeight } = this.view, height = CHUNK_LINES * ROW_HEIGHT;
    const end = Math.min(this.chunks.length, (scrollTop + clientHeight) / height + 1);
    for (let index = Math.max(0, Math.floor(scrollTop / height) - 1); index < end; index++) {
      const chunk = this.chunks[index], start = index * CHUNK_LINES;
      if (!chunk.classList.contains("plain")) continue;
      chunk.classList.remove("plain");
      const lines = this.lines.slice(start, start + CHUNK_LINES);
      replaceKeepingSelection(chunk, lines.map((line, offset) => this.makeRow(line, start + offset)));
    }
    this.markCursor();
  }

  makeRow(line, index) {
    const row = line.gap
      ? element("div", "row gap", plainText(line))
      : element("div", "row", "  ".repeat(line.depth), ...highlight(line.text, line.other));
    if (line.change) row.classList.add(line.change);
    row.classList.toggle("moved", Boolean(line.moved));
    row.classList.toggle("subject", this.subjects.has(line.node?.id));
    row.id = `line-${index}`;
    this.rows.set(index, row);
    return selectable(row, "option", line.node?.id === this.chosen, () => isSelecting(this.view) || this.open(index));
  }

  markChosen(id) {
    this.chosen = id;
    for (const [index, row] of this.rows) row.setAttribute("aria-selected", this.lines[index].node?.id === id);
  }

  markCursor() {
    this.view.querySelector(".cursor")?.classList.remove("cursor");
    this.rows.get(this.cursor)?.classList.add("cursor");
    this.view.setAttribute("aria-activedescendant", `line-${this.cursor}`);
  }

  advance(distance) {
    this.cursor = Math.max(0, Math.min(this.cursor + distance, this.lines.length - 1));
    scrollToRows(this.view, this.cursor, this.cursor);
    this.draw();
  }

  /** Unfolds a gap, or chooses the op or block of a line. */
  open(index = this.cursor) {
    const line = this.lines[index];
    this.cursor = index;
    if (line?.gap) this.fill(this.lines.flatMap((other) => (other === line ? line.gap : other)));
    else if (line) this.choose(line.node.kind === REGION ? line.node.owner : line.node);
    this.advance(0);
  }
}

/** Gives a chunk its rows in place of its plain text. An end of the selection in it stays at its character. */
function replaceKeepingSelection(chunk, rows) {
  const selection = getSelection(), text = chunk.firstChild;
  const ends = [[selection.anchorNode, selection.anchorOffset], [selection.focusNode, selection.focusOffset]];
  chunk.replaceChildren(...rows);
  if (ends.every(([node]) => node !== text)) return;
  const locate = (offset) => {
    for (const row of rows) {
      const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
      while (walker.nextNode()) {
        if (offset <= walker.currentNode.length) return [walker.currentNode, offset];
        offset -= walker.currentNode.length;
      }
      offset--;
    }
  };
  selection.setBaseAndExtent(...ends.flatMap((end) => (end[0] === text ? locate(end[1]) : end)));
}
