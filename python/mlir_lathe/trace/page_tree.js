// The IR of a trace at any step, and the difference between two steps.

const OP = 0, REGION = 1, BLOCK = 2;
/** A position in a trace is the number of a step, or this before them, or their count for the result. */
const INPUT = -1;

class Tree {
  constructor(trace) {
    this.steps = trace.steps;
    this.nodes = [{ id: 0, kind: BLOCK }];
    /** How many steps are applied, and for each the edits that undo it. */
    this.undo = [];
    for (const edit of trace.input) this.apply(edit);
  }

  /** Returns the opposite edit. An erased node is kept, so that a move brings it back. */
  apply([verb, id, ...rest]) {
    if (verb === "replace") return ["replace", id];
    const node = (this.nodes[id] ??= { id, kind: (this.nodes[rest[0]].kind + 1) % 3 });
    if (verb === "insert") Object.assign(node, { text: rest[2], owner: this.nodes[rest[0]] });
    if (verb === "update") {
      const opposite = ["update", id, node.text];
      node.text = rest[0];
      return opposite;
    }
    const opposite = node.parent ? ["move", id, node.parent.id, node.next?.id] : ["erase", id];
    if (node.parent) this.join(node.parent, node.previous, node.next);
    node.parent = verb === "erase" ? undefined : this.nodes[rest[0]];
    if (node.parent) {
      const next = rest[1] ? this.nodes[rest[1]] : undefined;
      this.join(node.parent, next ? next.previous : node.parent.last, node);
      this.join(node.parent, node, next);
    }
    return opposite;
  }

  join(parent, previous, next) {
    if (previous) previous.next = next;
    else parent.first = next;
    if (next) next.previous = previous;
    else parent.last = previous;
  }

  /** Brings the tree to where it is after `count` steps. */
  seek(count) {
    while (this.undo.length > count) for (const edit of this.undo.pop()) this.apply(edit);
    while (this.undo.length < count)
      this.undo.push(this.steps[this.undo.length].edits.map((edit) => this.apply(edit)).reverse());
  }

  /** A line is `loose` if its node, or one around it, is among `placed`. */
  lines(placed) {
    const lines = [];
    const visit = (parent, depth, within) => {
      for (let node = parent.first; node; node = node.next) {
        const loose = within || placed.has(node.id);
        if (node.kind === REGION) {
          visit(node, depth, loose);
          lines.push({ node, depth, loose, text: node.next ? "} {" : "}" });
        } else if (node.kind === BLOCK) {
          const implied = !node.previous && !node.text.includes("(");
          lines.push({ node, depth, loose, text: implied ? "" : node.text });
          visit(node, depth + 1, loose);
        } else {
          lines.push({ node, depth, loose, text: node.first ? node.text + " {" : node.text });
          if (node.first) visit(node, depth, loose);
        }
      }
    };
    visit(this.nodes[0], 0, false);
    return lines;
  }

  /**
   * The lines after `to` steps, merged with those after `from`. One that differs has a `change`, and also
   * the `other` text if it is on both sides.
   */
  diff(from, to) {
    const placed = new Set();
    for (let step = from; step < to; step++)
      for (const [verb, id] of this.steps[step].edits)
        if (verb !== "update" && verb !== "replace") placed.add(id);
    this.seek(from);
    const before = this.lines(placed);
    this.seek(to);
    const after = this.lines(placed);

    const looseTexts = (lines) => new Map(lines.filter((l) => l.loose).map((l) => [l.node, l.text]));
    const oldTexts = looseTexts(before), newTexts = looseTexts(after);
    const merged = [];
    const add = (line, change, other, moved) => {
      if (!line.text) return;
      if (change) Object.assign(line, { change, other, moved: moved && other !== undefined });
      merged.push(line);
    };
    // The lines that are not loose are the same on both sides, and in the same order.
    for (let i = 0, j = 0; i < before.length || j < after.length; ) {
      // A loose one may have come back to its place, as after a rollback.
      const inPlace = before[i]?.node === after[j]?.node && before[i].depth === after[j].depth;
      if (!inPlace && before[i]?.loose) {
        add(before[i], "removed", newTexts.get(before[i++].node), true);
      } else if (!inPlace) {
        add(after[j], "added", oldTexts.get(after[j++].node), true);
      } else if (before[i].text === after[j].text) {
        add(after[j++]);
        i++;
      } else {
        add(before[i], "removed", after[j].text);
        add(after[j++], "added", before[i++].text);
      }
    }
    return merged;
  }
}
