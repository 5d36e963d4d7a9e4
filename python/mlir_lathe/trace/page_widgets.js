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
  constructor(view, rowHeight = ROW_HEIGHT) {
    Object.assign(this, { view, rowHeight });
    this.spacer = element("div");
    this.rows = element("div", "rows");
    this.items = [];
    view.append(this.rows, this.spacer);
    view.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(view);
  }

  show(items, makeRow) {
    Object.assign(this, { items, makeRow });
    this.spacer.style.height = `${items.length * this.rowHeight}px`;
    this.rows.replaceChildren();
    this.rows.style.top = "0";
    this.draw();
  }

  draw() {
    const first = Math.max(0, Math.floor(this.view.scrollTop / this.rowHeight) - 10);
    const visible = this.items.slice(first, first + Math.ceil(this.view.clientHeight / this.rowHeight) + 20);
    this.rows.style.top = `${first * this.rowHeight}px`;
    this.rows.replaceChildren(...visible.map((item) => this.makeRow(item)));
  }

  reveal(index) {
    scrollToRows(this.view, index, index, this.rowHeight);
    this.draw();
  }
}

/** Scrolls as little as it takes to show the rows from `first` to `last`, or else the first of them. */
function scrollToRows(view, first, last, rowHeight = ROW_HEIGHT) {
  view.scrollTop = Math.min(first * rowHeight, Math.max(view.scrollTop, (last + 1) * rowHeight - view.clientHeight));
}

const PAGE_SIZE = 100;

/** Fills `view` with rows of any height, the first of them at once and the rest on request. */
function showPaged(view, items, makeRow) {
  const add = (start) => {
    const rows = items.slice(start, start + PAGE_SIZE).map(makeRow), end = start + rows.length;
    view.append(...rows);
    if (end < items.length) {
      const more = button("more", `⋯ ${(items.length - end).toLocaleString("en")} more`, () => {
        more.remove();
        add(end)[0].focus();
      });
      view.append(more);
    }
    return rows;
  };
  view.replaceChildren();
  view.scrollTop = 0;
  add(0);
}

/** Whether the click that is being handled has ended a drag over text in `view`. */
const isSelecting = (view) => !getSelection().isCollapsed && view.contains(getSelection().focusNode);

/** Unlike the text of a `<button>`, its text can be selected. */
function button(className, content, act) {
  const made = element("div", `button ${className}`, ...[content].flat());
  made.setAttribute("role", "button");
  made.tabIndex = 0;
  made.onclick = () => isSelecting(made) || act();
  made.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    act();
  };
  return made;
}
